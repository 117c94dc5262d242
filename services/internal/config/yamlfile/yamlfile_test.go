package yamlfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/resource"
)

type job struct {
	Name        string
	MaxAttempts int32 `yaml:"max_attempts"`
	Keep        *bool
	Weight      yamlfile.At[float64]
	Wait        time.Duration
	Command     []string
	Env         map[string]string
	Resources   yamlfile.Size
	Steps       []job
}

const clean = `name: café
max_attempts: 10
keep: false
weight: 1.5
wait: 1m30s
command: [ls, 1.10, ~, null, "", 010, yes]
env: {Path: a, PATH: "b ", EMPTY: }
resources: {memory: 1.5G, vcores: 0.5, gpu: 2}
`

func TestFilesAsPeopleSaveAndTypeThem(t *testing.T) {
	want := job{
		Name: "café", MaxAttempts: 10, Keep: new(false), Weight: yamlfile.At[float64]{Value: 1.5, Line: 4}, Wait: 90 * time.Second,
		Command:   []string{"ls", "1.10", "~", "null", "", "010", "yes"},
		Env:       map[string]string{"Path": "a", "PATH": "b ", "EMPTY": ""},
		Resources: resource.Size{Memory: 1536, VCores: 500, Others: map[string]int64{"gpu": 2}},
	}
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM":             "\uFEFF" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace(clean),
		"closing ---":     clean + "---\n# the end\n",
		"key with none":   clean + "steps:\n",
		"keys":            strings.NewReplacer("name:", "Name  :", "max_attempts", "maxAttempts", "wait", `" WAIT "`, "memory", "Memory", "gpu", "GPU").Replace(clean),
		"values":          strings.NewReplacer(": 10\n", ": \" 010\"\n", "false", "No", "1m30s", "90 S", "1.5G", "1536 mb").Replace(clean),
	} {
		var got job
		want.Weight.Source = name
		if err := yamlfile.Decode(name, []byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
	}
}

func TestWhatIsLeftOutKeepsItsDefault(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "name:\nresources: {}\n"} {
		got := job{Name: "default", Resources: resource.Size{Memory: 7}}
		if err := yamlfile.Decode("f", []byte(text), &got); err != nil || got.Name != "default" || got.Resources.Memory != 7 {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	var got job
	err := yamlfile.Decode("f", []byte("steps:\n- &a {name: a, wait: 1s, resources: &r {memory: 2G}}\n- {<<: *a, Name: b}\nresources: *r\n"), &got)
	if err != nil {
		t.Fatal(err)
	}
	if b := got.Steps[1]; b.Name != "b" || b.Wait != time.Second || b.Resources.Memory != 2048 || got.Resources.Memory != 2048 {
		t.Errorf("got %+v", got)
	}
}

func TestErrorsGiveTheLineAndTheFix(t *testing.T) {
	laughs := "steps:\n- &s0 {name: x}\n"
	for i := range 30 {
		laughs += fmt.Sprintf("- &s%d {steps: [*s%d, *s%d]}\n", i+1, i, i)
	}
	for _, tc := range []struct {
		text string
		line int // -1 for any
		want string
	}{
		{"name: a\nmax_atempts: 2", 2, `unknown key "max_atempts"; the nearest known key is "max_attempts"`},
		{"steps:\n- name: a\n- name: b\n  comand: [x]", 4, `nearest known key is "command"`},
		{"name: a\n\nName: b", 3, "already given on line 1"},
		{"env:\n  A: 1\n  A: 2", 3, "already given on line 2"},
		{"name: a\n---\nname: b", 2, "second document"},
		{"name: a\nwait: 30", 2, `wait: "30" is not a duration`},
		{"wait: -1s", 1, "not a duration"},
		{"max_attempts: 1.5", 1, "not a whole number"},
		{"max_attempts: 3000000000", 1, "32 bits"},
		{"weight: NaN", 1, "not a number"},
		{"keep: maybe", 1, "not true or false"},
		{"command: ls -l", 1, "command must be a list"},
		{"command: [echo, {}]", 1, "in quotes"},
		{"name: !important one", 1, "in quotes"},
		{"- a", 1, "the file must be keys and values"},
		{"resources:\n  vcores: 1\n  memory: lots", 3, "not an amount of memory"},
		{"resources: {memroy: 512}", 1, `nearest known key is "memory"`},
		{"resources: {cores: 2}", 1, `nearest known key is "vcores"`},
		{"resources: {CPU: 2}", 1, `nearest known key is "vcores"`},
		{"resources: {memory:1G}", 1, "space after the colon"},
		{"resources: {gpu: 0.5}", 1, "not a count"},
		{"resources: {gpu: -1}", 1, "not a count"},
		{"steps:\n\t- name: a", 2, `near "\t- name: a"; indent with spaces`},
		{"keep: no\nname: caf\xe9", 2, `"name: caf\xe9" is not UTF-8`},
		{"n\x00a\x00", 1, "not UTF-8"},
		{"```yaml\nname: a\n```", 1, "Markdown"},
		{"keep: no\nname:\u00a0a\nwait: 1s", 2, "no-break space"},
		{"name:\u00a0a\nwait: 1s", 1, "no-break space"},
		{"steps:\n- name: a\n\u00a0\u00a0wait: 1s", 3, "type plain spaces"},
		{"steps:\n- name: a\n\u3000wait: 1s", 3, "type plain spaces"},
		{"steps:\n-name: a", 2, "space after the dash"},
		{"command: [a, @b]", 1, "starts with @"},
		{"name: a\ncommand: [*]", 2, "or * in quotes"},
		{"command: [echo, “a b”]", 1, "curly quotes"},
		{"env: {RATE: 0,5}", 1, `"0,5" is cut in two`},
		{"env: {HOSTS: a,b}", 1, `"a,b" is cut in two`},
		{"env: {SAY: café, thé, TO: all}", 1, `"café,thé" is cut in two`},
		{"resources: {memory: 1,5G}", 1, `"1,5G" is cut in two`},
		{"&a {steps: [*a]}", 1, "aliases"},
		{"&a {<<: *a}", 1, "aliases"},
		{laughs, -1, "aliases"},
	} {
		err := yamlfile.Decode("job.yaml", []byte(tc.text), new(job))
		e, ok := errors.AsType[*yamlfile.Error](err)
		if !ok || e.File != "job.yaml" || tc.line >= 0 && e.Line != tc.line || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.60q: got %v, want %q at line %d", tc.text, err, tc.want, tc.line)
		}
	}
}

func TestLoadNamesAFileThatItCannotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.yaml")
	err := yamlfile.Load(path, new(job))
	if _, ok := errors.AsType[*yamlfile.Error](err); !ok || !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("got %v", err)
	}
	if err := yamlfile.Load("/dev/zero", new(job)); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("an endless file: got %v", err)
	}
}

func TestAnErrorInUTF16IsQuotedAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte("\xff\xfea\x00:\x00\n\x00\t\x00b\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := yamlfile.Load(path, new(job)); err == nil || !strings.Contains(err.Error(), `near "\tb"`) {
		t.Errorf("got %v", err)
	}
}

func TestAKeyInBracesMayHaveNoValue(t *testing.T) {
	for _, text := range []string{"{a: x, b: }", "{a: x, b: , c: y}", "{a: x, 2b: null}", "{a, b}", "{a: x, b: ''}"} {
		var got map[string]string
		if err := yamlfile.Decode("env.yaml", []byte(text), &got); err != nil || len(got) != 1+strings.Count(text, ",") {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}

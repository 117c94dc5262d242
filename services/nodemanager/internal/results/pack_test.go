package results

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// folder runs a script in a new container's work folder, which has a file called secret beside it.
func folder(t testing.TB, script string) Selection {
	t.Helper()
	what := Selection{Folder: &store.Folder{Path: filepath.Join(t.TempDir(), "container")}, Start: store.Start{Account: account.Self()}}
	if err := what.Folder.MakeWork(account.Self()); err != nil {
		t.Fatal(err)
	}
	run(t, what, "printf secret > ../secret; "+script)
	return what
}

func run(t testing.TB, in Selection, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = in.Folder.Work()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// packed lists what is kept, with any note of what is missing in brackets.
func packed(t *testing.T, l limits, what Selection, globs string) string {
	t.Helper()
	what.Start.Outputs = strings.Fields(globs)
	var first, second bytes.Buffer
	missing, err := l.pack(t.Context(), what, &first)
	if _, again := l.pack(t.Context(), what, &second); errors.Join(err, again) != nil || !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Fatalf("%s: %v and then %v, or other bytes", globs, err, again)
	}
	if first.Len() == 0 {
		return ""
	}
	plain, err := gzip.NewReader(&first)
	if err != nil {
		t.Fatal(err)
	}
	var entries []string
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(entries, " ")
		} else if err != nil {
			t.Fatal(err)
		}
		if content, _ := io.ReadAll(archive); header.Typeflag == tar.TypeReg {
			entries = append(entries, header.Name+"="+string(content))
		} else if entries = append(entries, "["+header.PAXRecords["comment"]+"]"); fmt.Sprint(missing) != header.PAXRecords["comment"] {
			t.Errorf("the caller is told %v", missing)
		}
	}
}

func TestWhatGlobsKeep(t *testing.T) {
	dir := folder(t, `mkdir -p out/deep links; printf 1 > a.csv; printf 2 > out/b.csv; printf 3 > out/deep/c.csv; printf 4 > out/.hidden
		mkfifo out/pipe; ln -s .. out/loop; ln -s ../a.csv links/in; ln -s ../../secret links/out; ln -s "$PWD/../secret" links/out2; ln -s .. up`)
	for globs, want := range map[string]string{ //nolint:gosec // secret is the name of a file
		"*.csv ./a.*":        "a.csv=1",
		"**/*.csv":           "a.csv=1 out/b.csv=2 out/deep/c.csv=3",
		"*/*.csv":            "out/b.csv=2",
		"{out/deep,x}/*":     "out/deep/c.csv=3",
		"out/":               "out/.hidden=4 out/b.csv=2 out/deep/c.csv=3",
		"nothing u?/secret":  "",
		"up/secret":          `["up" is left out: path escapes from parent]`,
		"links/*":            `["links/out" is left out: path escapes from parent; so is 1 more] links/in=1`,
		"links/out* out/b.*": `["links/out" is left out: path escapes from parent; so is 1 more] out/b.csv=2`,
	} {
		if got := packed(t, defaultLimits, dir, globs); got != want {
			t.Errorf("%s: got %s", globs, got)
		}
	}
}

func TestLinksInsideTheFolderAreKept(t *testing.T) {
	dir := folder(t, `mkdir -p runs/3; printf 1 > runs/3/a; ln -s 3 runs/latest; ln -s . runs/3/loop; ln -s "$PWD/runs/3" best; ln -s "$PWD/runs/3/a" model`)
	for globs, want := range map[string]string{
		"runs/latest":      "runs/latest/a=1",
		"*/latest/*":       "runs/latest/a=1",
		"runs/3/loop/loop": "runs/3/loop/loop/a=1",
		"best/a model":     "best/a=1 model=1",
		"**":               "model=1 runs/3/a=1",
	} {
		if got := packed(t, defaultLimits, dir, globs); got != want {
			t.Errorf("%s: got %s", globs, got)
		}
	}
}

func TestLimits(t *testing.T) {
	dir := folder(t, "printf 12 > a; printf 34 > b; mkdir big; touch big/1 big/2 big/3")
	exact := limits{bytes: 4, files: 2, names: 2, visited: 3}
	if got := packed(t, exact, dir, "?"); got != "a=12 b=34" {
		t.Errorf("at the limits, got %s", got)
	}
	for _, less := range []limits{{3, 2, 2, 3}, {4, 1, 2, 3}, {4, 2, 1, 3}, {4, 2, 2, 2}} {
		if got := packed(t, less, dir, "?"); !strings.HasSuffix(got, "none is kept]") {
			t.Errorf("with %+v, got %s", less, got)
		}
	}
}

func TestAFolderThatIsGoneIsNoted(t *testing.T) {
	dir := folder(t, "")
	if err := os.Remove(dir.Folder.Work()); err != nil {
		t.Fatal(err)
	}
	if got := packed(t, defaultLimits, dir, "*"); !strings.Contains(got, "no such file") {
		t.Errorf("got %s", got)
	}
}

func TestWildcardsPassOverUnchangedInputs(t *testing.T) {
	dir := folder(t, `mkdir set; for f in same edited disguised moved set/a set/b; do printf 1 > $f; done; touch -t 200101010000 disguised ../then
		ln -s a set/to-a; ln -s b set/to-b; ln -s nowhere set/broken`)
	if err := RecordInputs(dir.Folder, account.Self()); err != nil {
		t.Fatal(err)
	}
	// The loop waits for the kernel's clock to tick.
	run(t, dir, `touch ../start; until touch ../now; [ -n "$(find ../now -newer ../start)" ]; do :; done
		cat same > new; printf 2 >> edited; printf 2 > disguised; touch -r ../then disguised; mv moved there; printf 2 > set/b`)
	const changed = "disguised=2 edited=12 new=1 set/b=2 set/to-b=2 there=1"
	for globs, want := range map[string]string{
		"*":              changed,
		"**":             changed,
		"s* same":        "same=1 set/b=2 set/to-b=2",
		"{same,set/a,x}": "same=1 set/a=1",
		"set":            `["set/broken" is left out: no such file or directory] set/a=1 set/b=2 set/to-a=1 set/to-b=2`,
	} {
		if got := packed(t, defaultLimits, dir, globs); got != want {
			t.Errorf("%s: got %s", globs, got)
		}
	}
}

func TestAnInputFromTheCacheIsUnchangedByAnotherLinkToIt(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only a manager that is root links files")
	}
	dir := folder(t, `printf 1 > shared; chmod 444 shared`)
	if err := RecordInputs(dir.Folder, account.Self()); err != nil {
		t.Fatal(err)
	}
	run(t, dir, `touch ../start; until touch ../now; [ -n "$(find ../now -newer ../start)" ]; do :; done; ln shared ../other; printf 2 > new`)
	if got := packed(t, defaultLimits, dir, "*"); got != "new=2" {
		t.Errorf("got %s", got)
	}
}

func TestWildcardsEnterOnlyTheDotFoldersThatTheyName(t *testing.T) {
	dir := folder(t, `mkdir -p .cache/.deep out/.git; printf 1 > .cache/a; printf 2 > .cache/.deep/b; printf 3 > out/.git/c; printf 4 > out/.d`)
	for globs, want := range map[string]string{
		"* ** */* **/a":  "out/.d=4",
		".cache/**":      ".cache/a=1",
		".c*":            ".cache/a=1",
		"**/.git/*":      "out/.git/c=3",
		"{.cache,out}/*": ".cache/a=1 out/.d=4",
		".{cache,x}/*":   ".cache/a=1",
		"out .cache":     ".cache/.deep/b=2 .cache/a=1 out/.d=4 out/.git/c=3",
	} {
		if got := packed(t, defaultLimits, dir, globs); got != want {
			t.Errorf("%s: got %s", globs, got)
		}
	}
}

func TestASuccessMustLeaveWhatIsNamedWithoutWildcards(t *testing.T) {
	dir := folder(t, `printf 1 > a; mkdir empty 'd[1]'; printf 2 > 'd[1]/f'; ln -s 'd[1]' 'l*'; mkfifo pipe`)
	if got := packed(t, defaultLimits, dir, "a b"); got != "a=1" {
		t.Errorf("after a failure, got %s", got)
	}
	dir.Succeeded = true
	for globs, want := range map[string]string{
		"./a empty/ b* {b,c}": "a=1",
		`d\[1\]/f l\*/f`:      "d[1]/f=2 l*/f=2",
		"a b":                 `[it did not leave "b" in its folder] a=1`,
		`\* pipe`:             `[it did not leave "*" or "pipe" in its folder]`,
		"b c d e f":           `[it did not leave "b" or "c" or "d" or 2 more in its folder]`,
	} {
		if got := packed(t, defaultLimits, dir, globs); got != want {
			t.Errorf("%s: got %s", globs, got)
		}
	}
}

func BenchmarkPackRandomBytes(b *testing.B) {
	what, content := folder(b, ""), make([]byte, 500_000_000)
	what.Start.Outputs = []string{"f"}
	_, _ = rand.Read(content)
	if err := os.WriteFile(filepath.Join(what.Folder.Work(), "f"), content, 0o600); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		if err := errors.Join(Pack(b.Context(), what, io.Discard)); err != nil {
			b.Fatal(err)
		}
	}
}

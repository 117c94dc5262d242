package results

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// folder runs a script in a new folder, which has a file called secret beside it.
func folder(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", "printf secret > secret; mkdir work; cd work; "+script)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return cmd.Dir + "/work"
}

// packed lists what is kept, with any note of what is missing in brackets.
func packed(t *testing.T, l limits, dir, globs string) string {
	t.Helper()
	var first, second bytes.Buffer
	missing, err := l.pack(t.Context(), dir, strings.Fields(globs), &first)
	if _, again := l.pack(t.Context(), dir, strings.Fields(globs), &second); errors.Join(err, again) != nil || !bytes.Equal(first.Bytes(), second.Bytes()) {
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
		if got := packed(t, stated, dir, globs); got != want {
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
		if got := packed(t, stated, dir, globs); got != want {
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
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	if got := packed(t, stated, dir, "*"); !strings.Contains(got, "no such file") {
		t.Errorf("got %s", got)
	}
}

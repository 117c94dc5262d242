package tutorial

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// patience is for one block, which may compile a program.
const patience = 5 * cluster.Patience

// Options say how the reader's machine differs from a bare one.
type Options struct {
	Path    []string // folders of programs that the page asks for
	Env     []string // further variables, each NAME=VALUE
	Replace []string // pairs of old and new text, such as a port and a free one
}

// Reader is somewhere in a page.
type Reader struct {
	Cluster *cluster.Cluster

	t       *testing.T
	dir     string
	steps   []step // that are left
	keys    io.Writer
	screen  *os.File
	answers *bufio.Reader
}

// Open starts the `weft dev` of a machine with two cores, and a shell in which to follow a page.
func Open(t *testing.T, page string, o Options) *Reader {
	t.Helper()
	text := testfile.Text(t, cluster.Root(), "docs", "tutorials", page)
	steps, err := parse(strings.NewReplacer(append(o.Replace, "/path/to/your/clone", cluster.Root())...).Replace(text))
	expect.NoError(t, err)
	c := cluster.Start(t, cluster.Options{Dev: true, Memory: "4G", VCores: "2.5"})

	path := strings.Join(append(o.Path, filepath.Dir(cluster.Weft(t)), os.Getenv("PATH")), ":")
	bash := exec.CommandContext(t.Context(), "bash", "-o", "pipefail")
	bash.Dir, bash.SysProcAttr = t.TempDir(), cmp.Or(cluster.DiesWithParent(), &syscall.SysProcAttr{})
	bash.SysProcAttr.Setpgid = true
	bash.Env = append(append(c.Command().Env, "PATH="+path), o.Env...)
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) } // with its jobs
	keys, err := bash.StdinPipe()
	expect.NoError(t, err)
	screen, stdout, err := os.Pipe()
	expect.NoError(t, err)
	defer stdout.Close()
	bash.Stdout = stdout
	expect.NoError(t, bash.Start())
	t.Cleanup(func() { _, _ = bash.Wait(), screen.Close() }) // the test's context has ended, and stopped it
	return &Reader{Cluster: c, t: t, dir: bash.Dir, steps: steps, keys: keys, screen: screen, answers: bufio.NewReader(screen)}
}

// Finish follows the rest of the page.
func (r *Reader) Finish() {
	r.t.Helper()
	for len(r.steps) > 0 {
		r.next()
	}
}

// Until follows the page, and stops before the block that has some text.
func (r *Reader) Until(text string) {
	r.t.Helper()
	for len(r.steps) > 0 && !strings.Contains(r.steps[0].text, text) {
		r.next()
	}
	if len(r.steps) == 0 {
		r.t.Fatalf("the page has no block with %q", text)
	}
}

// Variable returns the value of one of the shell's variables.
func (r *Reader) Variable(name string) string {
	r.t.Helper()
	value, err := r.ask(`echo "$` + name + `"`)
	expect.NoError(r.t, err)
	return value
}

// ask types commands that print one line, and returns that.
func (r *Reader) ask(commands string) (string, error) {
	if _, err := fmt.Fprintln(r.keys, commands); err != nil {
		return "", err
	}
	if err := r.screen.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	line, err := r.answers.ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
}

// next takes a step. A command may fail only where the page shows that something has failed.
func (r *Reader) next() {
	r.t.Helper()
	s := r.steps[0]
	r.steps = r.steps[1:]
	if s.file != "" {
		testfile.Put(r.t, r.dir, s.file, s.text)
		return
	}
	streams := r.t.TempDir()
	testfile.Put(r.t, streams, "in", s.typed)
	status, err := r.ask(fmt.Sprintf("_status=0; trap '_status=$?' ERR; {\n%s} <'%[2]s/in' >'%[2]s/out' 2>'%[2]s/err'; echo $(($? | _status))", s.text, streams))
	stdout, stderr := testfile.Text(r.t, streams, "out"), testfile.Text(r.t, streams, "err")
	if err == nil && (status != "0") != strings.Contains(s.shown, "failed") {
		err = fmt.Errorf("the exit status is %s", status)
	}
	if err == nil {
		err = compare(s.shown, stdout, stderr)
	}
	if err != nil {
		r.t.Fatalf("%s%v\nstandard output:\n%sstandard error:\n%s", s.text, err, stdout, stderr)
	}
}

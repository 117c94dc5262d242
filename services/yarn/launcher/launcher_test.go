package launcher

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/shared/status"
)

// run does what a node would with the launch of a context.
func run(t *testing.T, dir string, env map[string]string, command ...string) (stdout, stderr string, exit status.Exit, err error) {
	l, err := Launch(&hadooppb.LaunchContext{Command: command, Environment: env}, map[string]string{"JAVA_HOME": "/jdk"}, &hadooppb.NodeID{Host: new("a"), Port: new(int32(8041))})
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("WEFT_CONTAINER_DIR", dir)
	t.Setenv("WEFT_CONTAINER_ID", "container_1_0001_01_000002")
	for name, value := range l.GetEnv() {
		t.Setenv(name, value)
	}
	var files [2]*os.File
	for i := range files {
		if files[i], err = os.CreateTemp(t.TempDir(), ""); err != nil {
			t.Fatal(err)
		}
		defer files[i].Close()
	}
	t.Setenv("STDERR_FILE", files[1].Name())
	exit, err = Run(t.Context(), l.GetCommand()[1], files[0], files[1])
	out, _ := os.ReadFile(files[0].Name())
	errs, _ := os.ReadFile(files[1].Name())
	return string(out), string(errs), exit, err
}

func TestACommandIsParsedTwiceAfterItsVariablesInOrder(t *testing.T) {
	dir := t.TempDir()
	env := map[string]string{"A": "{{Z}}<CPS>${M}", "M": "{{PWD}}/m", "Z": "z z", "NM_HOST": "mine", "PATH": "$PATH:/more"}
	stdout, stderr, exit, err := run(t, dir, env,
		`printf '%s\n' '$A' '\$A' {{JAVA_HOME}} $NM_HOST:$NM_PORT $CONTAINER_ID '${PATH##*:}' tmp/`, `1> <LOG_DIR>/stdout;`,
		`echo early 2> <LOG_DIR>/stderr >&2; echo late > <LOG_DIR>/gc.log; exit 3`)
	if want := "z z:" + dir + "/m\n$A\n/jdk\na:8041\ncontainer_1_0001_01_000002\n/more\ntmp/\n"; stdout != want || err != nil {
		t.Errorf("it printed %q, want %q: %v", stdout, want, err)
	}
	if want := "early\n==> gc.log <==\nlate\n"; stderr != want || exit != 3 {
		t.Errorf("it exited with %d and %q, want 3 and %q", exit, stderr, want)
	}
}

func TestAMasterThatFailsSaysIfHadoopIsNotWhereItShouldBe(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HADOOP_HOME", home)
	jars := filepath.Join(home, "share", "hadoop")
	if _, stderr, _, err := run(t, t.TempDir(), nil, "false", mapReduceMaster); !strings.Contains(stderr, jars+": no such file") {
		t.Errorf("with no jars: %q, %v", stderr, err)
	}
	if err := os.MkdirAll(jars, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, stderr, exit, err := run(t, t.TempDir(), nil, "false", mapReduceMaster); stderr != "" || exit != 1 {
		t.Errorf("with them: %q, %d, %v", stderr, exit, err)
	}
}

func TestASignalIsReportedAsAShellWould(t *testing.T) {
	if _, _, exit, err := run(t, t.TempDir(), nil, "kill -9 $JVM_PID"); exit != 137 {
		t.Errorf("got %d, %v", exit, err)
	}
}

func TestAFolderThatCommandsWouldSplitGetsAnotherPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my $node")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, _, err := run(t, dir, nil, "ls {{PWD}}/"+tokensName+" > /dev/null && echo found 1> <LOG_DIR>/stdout")
	if runtime.GOOS == "linux" && stdout != "found\n" || runtime.GOOS != "linux" && err == nil {
		t.Errorf("got %q, %q, %v", stdout, stderr, err)
	}
}

func TestMapReducesLogArrivesAsItIsWritten(t *testing.T) {
	// The command ends only once the launcher has passed its log on to standard error.
	const command = "echo early >> <LOG_DIR>/syslog; until grep -q early $STDERR_FILE || [ \\$SECONDS -gt 60 ]; do sleep 0.01; done; echo late >&2"
	if _, stderr, _, err := run(t, t.TempDir(), nil, command); stderr != "early\nlate\n" {
		t.Errorf("got %q, %v", stderr, err)
	}
}

func TestOutputKeepsItsOrderWhetherOrNotItGoesToTheLogFolder(t *testing.T) {
	stdout, stderr, _, err := run(t, t.TempDir(), nil,
		`for i in {1..200}; do printf a >> <LOG_DIR>/stdout; printf b; printf c >> <LOG_DIR>/stderr; printf d >&2; done; head -c 1000000 /dev/zero`)
	if stdout != strings.Repeat("ab", 200)+strings.Repeat("\x00", 1e6) || stderr != strings.Repeat("cd", 200) || err != nil {
		t.Errorf("it printed %d bytes, %.500q, and %q: %v", len(stdout), stdout, stderr, err)
	}
}

//go:build lab

package lab

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// comparison is a shell script that must print the same, and exit the same, with Slurm's commands and with Weft's.
// Standard error counts only where the script sends it to standard output.
type comparison struct {
	name, script string
	onWeft       string // if it is set, Weft prints this in place of what Slurm does, and docs/moving/slurm.md says why
}

// comparisonPrelude has what the scripts share. Jobs have other ids on the two, so those are hidden.
const comparisonPrelude = `
export LC_ALL=C SBATCH_ACCOUNT=root
submit() { id=$(sbatch --parsable "$@") || exit; }
await() { until [ "$(sacct -nXP -j "${2:-$id}" -o state | cut -d' ' -f1 | sort -u)" = "$1" ]; do sleep 0.2; done; }
listed() { until [ "$(squeue -hj "$id" -o "${2:-%T}" | sort -u | xargs)" = "$1" ]; do sleep 0.2; done; }
drain() { while [ -n "$(squeue -h)" ]; do sleep 0.2; done; }
# Slurm's database lacks much of a job that ends before it has heard of the start.
recorded() {
	submit "${@:2}" --wrap "until [ -e go ]; do sleep 0.1; done; rm go; $1"
	until sacct -nXP -j $id -o state,partition | grep -q 'RUNNING|.'; do sleep 0.2; done
	touch go; drain
}
job() { submit -o out "$@"; drain; cat out; }
anon() { sed -E "s/(^| +|=|-|:)$id([._][^ |]*)?( +|\||\(|$)/\1JOB\2\3/g; s/ *(JOB[^ ]*) */ \1 /g"; }
`

// realSlurm starts a Slurm of one node in namespaces of its own, and returns the command that runs a program in those.
func realSlurm(t *testing.T, node string) []string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("it needs root, to run Slurm in namespaces of its own")
	}
	for program := range strings.FieldsSeq("slurmctld slurmd slurmdbd sbatch munged mariadbd ip unshare nsenter") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("it needs %s: on Debian 12, install slurmctld slurmd slurmdbd slurm-client munge mariadb-server-core iproute2", program)
		}
	}
	if version, _ := exec.CommandContext(t.Context(), "slurmd", "-V").Output(); !strings.Contains(string(version), " 22.05.") {
		t.Skipf("it compares with Slurm 22.05, and this is %s", version)
	}
	folder := t.TempDir()
	cmd := exec.Command("unshare", "--net", "--mount", "bash", "testdata/slurm.sh", folder, node, "4", "4096") //nolint:noctx // it ends with its input
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	expect.NoError(t, err)
	output, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("Slurm did not start: %q, %v", line, err)
	}
	return []string{"nsenter", "--target", strconv.Itoa(cmd.Process.Pid), "--net", "--mount", "env", "SLURM_CONF=" + filepath.Join(folder, "slurm.conf")}
}

// start runs the script in a new folder, and then cancels what it has left. The result waits for that.
func (c comparison) start(t *testing.T, prefix []string) func() cluster.Result {
	t.Helper()
	folder := t.TempDir()
	script := comparisonPrelude + "cd \"$1\" || exit\n(\n" + c.script + "\n)\nstatus=$?\nscancel --user root; drain; exit $status"
	started := cluster.Background(t, cluster.Program(t, prefix[0], append(prefix[1:len(prefix):len(prefix)], "bash", "-c", script, "bash", folder)...))
	return func() cluster.Result {
		result := started.Result()
		// Slurm keeps the name "default" for itself.
		result.Stdout = strings.NewReplacer(folder, "FOLDER", "regular", "default").Replace(result.Stdout)
		result.Stdout = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\w{3} \w{3} \d\d \d\d:\d\d:\d\d \d{4}`).ReplaceAllString(result.Stdout, "TIME")
		return result
	}
}

func TestSlurmsCommandsBehaveAsOnRealSlurm(t *testing.T) {
	const node = "node0"
	slurm := realSlurm(t, node)
	c, bin := cluster.Start(t, cluster.Options{Memory: "4G", VCores: "4", Users: []string{"root"}}), t.TempDir()
	c.MustRun("slurm", "install", bin)
	for name := range strings.FieldsSeq("sbatch srun squeue scancel sacct sinfo scontrol") {
		_, err := os.Stat(filepath.Join(bin, name)) // or else Slurm's own would be found
		expect.NoError(t, err)
	}
	weft := []string{"env", "WEFT_CONFIG=" + c.UserConfig("root"), "PATH=" + bin + ":" + os.Getenv("PATH")}
	for _, row := range comparisons {
		t.Run(row.name, func(t *testing.T) {
			onSlurm, onWeft := row.start(t, slurm), row.start(t, weft)
			want, got := onSlurm(), onWeft()
			switch {
			case want.Stdout == "" && want.Status == 0:
				t.Errorf("the script shows nothing to compare:\n%s", want.Stderr)
			case want.Stdout == row.onWeft && row.onWeft != "":
				t.Errorf("Slurm prints the same, so this is no difference")
			case got.Status != want.Status || got.Stdout != cmp.Or(row.onWeft, want.Stdout):
				t.Errorf("--- Slurm, with status %d:\n%s%s--- Weft, with status %d:\n%s%s", want.Status, want.Stdout, want.Stderr, got.Status, got.Stdout, got.Stderr)
			}
		})
	}
}

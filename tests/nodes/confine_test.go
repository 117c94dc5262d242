package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// hog has a child that holds 512 MiB, and then exits with 0.
var hog = []string{"sh", "-c", "dd if=/dev/zero bs=536870912 count=1 | sleep 20; exit 0"}

var memoryReason = regexp.MustCompile(`memory limit: .* its 256 MiB; its peak was (2[2-9]\d|[3-5]\d\d) MiB`)

func TestMasterClientAndHistoryAllHearOfAMemoryKill(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"auto", "watch"} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, cluster.Options{NodeFlags: map[string][]string{"node0": {"--limits", limits}}})
			a := stage.NewAsker(t, c)
			a.Must(a.Ask(a.Ctx, am.Ask{ID: 1, Count: 1, Resources: resource.Size{Memory: 256, VCores: resource.Core}, Launch: &launch.Spec{Command: hog}}))
			stage.NextUpdate[am.Granted](a)
			if end := stage.NextUpdate[am.Completed](a); end.ExitStatus != status.ExitMemory || !memoryReason.MatchString(end.Diagnostics) {
				t.Errorf("the master heard %+v", end)
			}

			run := c.Run(append([]string{"run", "--memory", "256M", "--"}, hog...)...)
			if expect.Result(t, run, 1, "-104", "--memory 512M"); !memoryReason.MatchString(run.Stderr) {
				t.Errorf("the client said %s", run.Stderr)
			}
			end := cluster.HistoryOf(t, c, cluster.NewestApp(t, c)).Containers[0].Finish
			if end.ExitStatus != status.ExitMemory || !memoryReason.MatchString(end.Diagnostics) || end.PeakMemoryBytes < 220<<20 || end.CPUMillis == 0 {
				t.Errorf("the history has %+v", end)
			}
		})
	}
}

func TestEachEndingHasItsOwnStatusAndReason(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	for _, want := range []struct {
		args   []string
		exit   status.Exit
		reason string
	}{
		{[]string{"--", "sh", "-c", "exit 137"}, 137, ""},
		{[]string{"--", "sh", "-c", "kill -9 $$"}, 137, "signal 9"},
		{[]string{"--", "no-such-program"}, status.ExitNotFound, `"no-such-program" is not in`},
		{[]string{"--file", "file:///no/such/file", "--", "true"}, status.ExitNotPrepared, "/no/such/file"},
		{[]string{"--timeout", "100ms", "--", "sleep", "600"}, status.ExitTimeout, "timeout"},
	} {
		expect.Result(t, c.Run(append([]string{"run"}, want.args...)...), 1, fmt.Sprint(int(want.exit)), want.reason)
		end := cluster.HistoryOf(t, c, cluster.NewestApp(t, c)).Containers[0].Finish
		if end.ExitStatus != want.exit || !strings.Contains(end.Diagnostics, want.reason) || want.reason == "" && end.Diagnostics != "" {
			t.Errorf("%q ended as %+v", want.args, end)
		}
	}
}

func TestATaskCannotPassItsLimitOnProcesses(t *testing.T) {
	cluster.Slow(t, "it waits twice for processes that a task leaves behind")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{KillGrace: cluster.ShortLease, NodeFlags: map[string][]string{"node0": {"--processes", "64"}}})
	if !strings.Contains(c.Log("node0"), `"by": "cgroups`) {
		t.Skip("it needs the rights for cgroups")
	}
	forks := func(n int) cluster.Result {
		return c.Run("run", "--", "sh", "-c", fmt.Sprintf(`i=0; while [ $i -lt %d ]; do sleep 600 & i=$((i+1)); done`, n))
	}
	expect.Result(t, forks(50), 0)
	expect.Result(t, forks(100), 1, "fork")
}

func TestARootManagerRunsABatchAsAPlainUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	dir, err := os.MkdirTemp("", "weft-test-") //nolint:usetesting // others cannot pass through that one
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bob"}, NodeFlags: map[string][]string{"node0": {"--run-as", "submitter", "--dir", dir}}})
	anns := strings.TrimSpace(c.RunAs("ann", "run", "--detach", "--", "sh", "-c", "echo ann > f; chmod 777 . f; pwd; exec sleep 600").Stdout)
	var folder string
	cluster.Eventually(t, "ann's task", func() bool {
		folder = strings.TrimSpace(c.RunAs("ann", "logs", anns).Stdout)
		return folder != ""
	})

	secret, results := testfile.Put(t, dir, "secret", "root"), t.TempDir()
	const try = `for file; do cat "$file" 2>/dev/null; done; test "$(id -u)" != 0 && echo more >> in`
	got := c.RunAs("bob", "run", "--file", testfile.Put(t, t.TempDir(), "in", "bob\n"), "--output", "in", "--output-dir", results, "--",
		"sh", "-c", try, "sh", "in", folder+"/f", secret, filepath.Join(c.Dir, "credentials", "nodes", "node0.creds"))
	if expect.Result(t, got, 0); got.Stdout != "bob\n" {
		t.Errorf("bob's task read %q", got.Stdout)
	}
	expect.Tree(t, results, "0/in=bob\nmore")
	for _, path := range []string{secret, folder + "/f"} {
		expect.Result(t, c.RunAs("bob", "run", "--file", "file://"+path, "--", "true"), 1, "125", "permission denied")
	}
}

package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap/zaptest"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/shared/launch"
)

// newSharedCluster has a root manager whose folder all accounts can reach.
func newSharedCluster(t testing.TB, runAs config.RunAs) *cluster {
	t.Helper()
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("only root on Linux can run containers as other accounts")
	}
	c := newCluster(t)
	c.cfg.Node.RunAs = runAs
	must(os.Chmod(filepath.Dir(c.cfg.Node.Dir), 0o711)) //nolint:gosec // a folder
	return c
}

func by(user string, order *weftv1.Order) *weftv1.Order {
	order.Start.User = user
	return order
}

// fakeID puts a script before id in the PATH, since a test may not add accounts to the machine. What it passes over goes to the real one.
func (c *cluster) fakeID(t *testing.T, script string) {
	t.Helper()
	bin, path := filepath.Dir(c.cfg.Node.Dir), os.Getenv("PATH")
	script = fmt.Sprintf("#!/bin/sh\n%s\nPATH='%s' exec id \"$@\"\n", script, path)
	must(os.WriteFile(filepath.Join(bin, "id"), []byte(script), 0o755)) //nolint:gosec // a program
	t.Setenv("PATH", bin+":"+path)
}

const annsAccount = `[ "$2" != ann.lee ] || exec echo 'uid=41000(ann.lee) gid=41001(domain users) groups=41001(domain users),41002(a,b)'`

func TestEachSubmitterGetsAnAccountThatIsNotRoot(t *testing.T) {
	c := newSharedCluster(t, config.RunAsSubmitter)
	c.fakeID(t, annsAccount)
	_, stop := c.startManager()
	const show = `echo $USER $(id -u) $(id -G) > mine; cat mine > /dev/stdout`
	c.order(by("ann.lee", shell(1, show)))
	c.wantStdout(1, "ann.lee 41000 41001 41002\n")
	// These are fixed for good, since files on shared disks have them.
	own := map[string]int{"root": 2029223501, "daemon": 2092038053, "0": 2069362278, "--help": 2098953211}
	n := 2
	for submitter, id := range own {
		c.order(by(submitter, shell(n, show)))
		c.wantStdout(n, fmt.Sprintln("weft-"+submitter, id, id))
		n++
	}
	must(stop())
	c.startManager()
	c.order(by("0", shell(9, show)), start(10, launch.Spec{Command: []string{"echo", "hi"}, NodeBinary: true}))
	c.wantStdout(9, fmt.Sprintln("weft-0", own["0"], own["0"]))
	c.wantStdout(10, `["hi"]`)
}

func TestAContainerWaitsWhileAccountsCannotBeLookedUp(t *testing.T) {
	c := newSharedCluster(t, config.RunAsSubmitter)
	up := filepath.Join(c.cfg.Node.Dir, "up")
	c.fakeID(t, `[ "$1" != -- ] || [ -e `+up+` ] || { echo 'id: connection refused' >&2; exit 1; }; `+annsAccount)
	c.startManager()
	c.order(by("ann.lee", shell(1, `id -u`)))
	awaitProblem := func(want string) {
		c.await("the problem "+want, func() bool {
			beats := c.requests["heartbeat"]
			return len(beats) > 0 && beats[len(beats)-1].(*weftv1.Heartbeat).GetProblem() == want
		})
	}
	awaitProblem(`containers wait for their accounts: id could not look up the account "ann.lee": id: connection refused`)
	c.wantGauge("weft_node_containers_awaiting_account", 1)
	must(os.WriteFile(up, nil, 0o600))
	c.wantStdout(1, "41000\n")
	awaitProblem("")
	c.wantGauge("weft_node_containers_awaiting_account", 0)
}

// wantGauge reads a metric of the manager that was started last.
func (c *cluster) wantGauge(name string, want float64) {
	c.t.Helper()
	families, err := c.monitor.Metrics.(prometheus.Gatherer).Gather()
	must(err)
	got := math.NaN()
	for _, family := range families {
		if family.GetName() == name {
			got = family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	if got != want {
		c.t.Errorf("%s is %v, want %v", name, got, want)
	}
}

func TestUsersWhoShareAnAccountCannotReadEachOthersContainers(t *testing.T) {
	t.Parallel()
	c := newSharedCluster(t, "daemon")
	daemon, err := user.Lookup("daemon")
	if err != nil {
		t.Skip(err)
	}
	c.startManager()
	master := by("ann", shell(1, `echo secret > file; test -r "$NATS_CREDS" && echo $$; exec sleep 600`))
	master.Start.Master = true
	c.order(master)
	process := "/proc/" + strconv.Itoa(c.pid(1))
	const try = `id -u; for path; do cat "$path" >/dev/null 2>&1 && echo "$path"; done`
	hers := []string{c.folder(1) + "/work/file", c.folder(1) + "/master.creds", process + "/cwd/file", process + "/environ"}
	nodes := []string{filepath.Join(c.cfg.Node.Dir, "log", fmt.Sprintf("%020d", 1)), c.folder(1) + "/stdout", filepath.Join(c.cfg.Node.Dir, "machine_id"), fmt.Sprintf("/proc/%d/environ", os.Getpid())}
	c.order(by("bob", shell(2, try, append(hers, nodes...)...)), by("ann", shell(3, try, append(hers, nodes...)...)))
	c.wantStdout(2, daemon.Uid+"\n")
	c.wantStdout(3, daemon.Uid+"\n"+strings.Join(hers, "\n")+"\n")

	private := t.TempDir()
	must(os.Chmod(private, 0o700)) //nolint:gosec // a folder
	c.order(start(4, launch.Spec{Command: []string{"true"}, Cwd: private}))
	c.wantExit(4, 125, "permission denied")
}

func TestANodeThatCannotKeepAccountsApartDoesNotStart(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*config.Node){
		"no such account":    func(n *config.Node) { n.RunAs = "no-such-account" },
		"cannot reach":       func(n *config.Node) { must(os.Chmod(filepath.Dir(n.Dir), 0o700)) }, //nolint:gosec // a folder
		"all accounts share": func(n *config.Node) { must(os.Chmod(n.Dir, os.ModeSticky|0o777)) },
		"another account":    func(n *config.Node) { must(os.Chown(n.Dir, 65534, -1)) },
		"other things":       func(n *config.Node) { must(os.Mkdir(filepath.Join(n.Dir, "cache"), 0o700)) },
		"chmod 600": func(n *config.Node) {
			n.CredsData, n.ConfigFile = "secret", filepath.Join(filepath.Dir(n.Dir), "node.yaml")
			must(os.WriteFile(n.ConfigFile, nil, 0o644)) //nolint:gosec // that is the mistake
		},
	} {
		t.Run(want, func(t *testing.T) {
			c := newSharedCluster(t, config.RunAsSubmitter)
			spoil(&c.cfg.Node)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c.override("register", func(proto.Message) error { cancel(); return nil })
			if err := New(c.cfg, host.Edge{Conn: c.connect()}, host.NewMonitor(), zaptest.NewLogger(t)).Run(ctx); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("it ended with %v", err)
			}
		})
	}
}

func TestAContainerGetsNoFileThatItsManagerInherited(t *testing.T) {
	t.Parallel()
	file, err := os.Create(filepath.Join(t.TempDir(), "secret"))
	must(err)
	defer file.Close()
	for _, onStop := range []config.OnStop{config.OnStopKeep, config.OnStopAbandon} {
		c := newCluster(t)
		c.cfg.Node.OnStop = onStop
		c.startManagerProcess(file, file, file, file)
		c.order(shell(1, `for fd in 2 3 4 5 6; do (true >&$fd) 2>/dev/null && echo $fd; done`))
		c.wantStdout(1, "2\n")
	}
}

func TestResultsAreNotReadThroughTheLinksOfProc(t *testing.T) {
	t.Parallel()
	c := newSharedCluster(t, config.RunAsSubmitter)
	closed := t.TempDir()
	must(errors.Join(os.Chmod(closed, 0o700), os.Mkdir(closed+"/open", 0o755), os.WriteFile(closed+"/open/file", []byte("secret"), 0o644))) //nolint:gosec // only the outer folder guards it
	held, err := os.Open(closed + "/open")
	must(err)
	defer held.Close()
	c.startManager()
	c.order(by("ann", shell(1, `echo secret > file; echo $$; exec sleep 600`)))
	for i, cwd := range []string{fmt.Sprintf("/proc/%d/cwd", c.pid(1)), fmt.Sprint("/proc/self/fd/", held.Fd())} {
		c.order(by("bob", start(2+i, launch.Spec{Command: []string{"true"}, Cwd: cwd, Outputs: []string{"file"}})))
		if exit := c.exit(2 + i); exit.GetExitStatus() == 0 { // as it would have, had the file been kept
			t.Errorf("in %s it ended with %v", cwd, exit)
		}
	}
	own := by("bob", shell(4, `echo mine > file`))
	own.Start.Launch.Outputs = []string{"file"}
	c.order(own)
	if c.wantExit(4, 0, ""); c.count("result-put") == 0 {
		t.Error("a container's own results were not kept")
	}
}

func TestOthersLoseOnlyTheRightToWriteInTheNodesFolder(t *testing.T) {
	t.Parallel()
	for before, after := range map[os.FileMode]os.FileMode{0o700: 0o711, 0o777: 0o755} {
		c := newSharedCluster(t, config.RunAsSubmitter)
		must(os.Chmod(c.cfg.Node.Dir, before))
		c.startManager()
		if info, err := os.Stat(c.cfg.Node.Dir); err != nil || info.Mode().Perm() != after {
			t.Errorf("%v became %v (%v)", before, info.Mode(), err)
		}
	}
}

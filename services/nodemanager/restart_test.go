package nodemanager

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

func TestACleanStopLeavesWithItsLostContainers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, stop := c.startManager()
	c.order(shell(1, `trap 'echo last words; exit' TERM; echo $$; sleep 600 & wait`))
	pid := c.pid(1)
	must(stop())
	c.with(func() {
		if len(c.exits) != 1 || len(c.requests["leave"]) == 0 || len(c.requests["report"]) != 0 {
			t.Fatalf("the manager stopped after %d ends, %d leaves and %d reports", len(c.exits), len(c.requests["leave"]), len(c.requests["report"]))
		}
	})
	if c.wantExit(1, -100, "its node manager was stopped").GetStopped() || alive(pid) {
		t.Error("the container is alive, or is said to have been stopped by order")
	}
	c.wantStdout(1, fmt.Sprintf("%d\nlast words\n", pid))
	c.awaitNoFolders()
}

func TestEndsThatDoNotFitInALeaveAreReportedFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	m := New(c.cfg, host.Edge{Conn: c.connect()}, host.NewMonitor(), zaptest.NewLogger(t))
	const ends = 100 // which is more than a request's body holds
	for n := 1; n <= ends; n++ {
		m.exits.add(m.containers.add(t.Context(), containerID(n)), store.Exit{Diagnostics: strings.Repeat("x", maxDiagnostics)}, 0)
	}
	must(m.leave(t.Context(), &session{}))
	leave, _ := c.sent("leave")[0].(*weftv1.LeaveRequest)
	c.with(func() {
		if want := maxReportBytes/maxDiagnostics - 1; len(c.exits) != ends || len(leave.GetExits()) != want {
			t.Errorf("%d ends arrived, %d with the leave; want %d and %d", len(c.exits), len(leave.GetExits()), ends, want)
		}
	})
}

func TestAStopWithTheClusterAwayLeavesTheRestToTheNextManager(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	_, stop := c.startManager()
	c.order(runs.order(1, `trap 'echo last words; exit' TERM; echo $$; sleep 600 & wait`))
	pid := c.pid(1)
	leavesBack, logsBack := c.away("leave"), c.away("log-put")
	must(stop())
	if alive(pid) {
		t.Error("the container outlived a clean stop")
	}
	leavesBack()
	logsBack()
	c.startManager()
	c.wantExit(1, -100, "its node manager was stopped")
	c.wantStdout(1, fmt.Sprintf("%d\nlast words\n", pid))
	runs.want(t, 1)
}

// waitFor is a script that goes on once release is called.
const waitFor = `until [ -e "$1.go" ]; do sleep 0.01; done; `

func (y tally) release() { must(os.WriteFile(string(y)+".go", nil, 0o600)) }

func TestANewManagerTakesContainersBack(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		runs := newTally(t)
		crash := c.startManagerProcess()
		reportsBack, filesBack := c.away("report"), c.away("file-get")
		timed, preparing := runs.order(4, `echo $$; `+waitFor+`exec sleep 600`), runs.order(6, "")
		timed.Start.Launch.TimeoutMs = proto.Int64(2000)
		preparing.Start.Launch.Files = start(0, launch.Spec{Files: []launch.File{c.upload("f", []byte("x"))}}).GetStart().GetLaunch().GetFiles()
		c.order(
			runs.order(1, `echo $$; until [ -e "$1.end" ]; do sleep 0.01; done; echo later; exit 9`),
			runs.order(2, `echo $$; `+waitFor+`head -c 200000 /dev/zero >&2; exit 7`), // more than a pipe holds
			runs.order(3, escape+`sleep 600`),
			timed, runs.order(5, `echo done; exit 6`), preparing,
		)
		first, second, third, fourth := c.pid(1), c.pid(2), c.pid(3), c.pid(4)
		c.awaitRequests("report", 1)
		c.awaitRequests("file-get", 1)
		c.await("an offset to be saved", func() bool {
			saved, _ := os.ReadFile(filepath.Join(c.folder(1), "stdout.shipped"))
			return len(saved) > 0
		})
		crash()
		runs.release()
		c.await("two containers to end with no manager", func() bool { return !alive(second) && !alive(fourth) })
		reportsBack()
		filesBack()

		shipped := c.count("log-put")
		c.startManagerProcess()() // which must cost nothing either
		c.startManager()
		c.wantExit(2, 7, "")
		if _, stderr := c.streams(2); len(stderr) != 200_000 {
			t.Errorf("%d bytes are left of what it wrote with no manager", len(stderr))
		}
		c.wantExit(4, -110, "running for 2s")
		c.wantExit(5, 6, "")
		c.wantStdout(5, "done\n")
		c.wantExit(6, 0, "")
		if !alive(first) || !alive(third) {
			t.Fatal("a container did not survive")
		}
		c.order(stop(3))
		if !c.exit(3).GetStopped() || alive(third) {
			t.Error("a container that was taken back did not stop whole")
		}
		must(os.WriteFile(string(runs)+".end", nil, 0o600))
		if exit := c.wantExit(1, 9, ""); exit.GetPeakMemoryBytes() == 0 {
			t.Errorf("it ended with %v", exit)
		}
		c.wantStdout(1, fmt.Sprintf("%d\nlater\n", first))
		c.awaitNoFolders()
		runs.want(t, 1, 1, 1, 1, 1, 1)
		for _, chunk := range chunks(c.sent("log-put")[shipped:]) {
			if chunk.GetContainerId() == containerID(1).String() && !strings.HasPrefix(string(chunk.GetData()), "later") {
				t.Errorf("the output %q was shipped again", chunk.GetData())
			}
		}
		c.await("the earlier keepers to exit", func() bool { return len(c.keeperSockets()) == 1 })
	})
}

func (c *cluster) keeperSockets() []string {
	sockets, _ := filepath.Glob(filepath.Join(c.cfg.Node.Dir, "keepers", "*.sock"))
	return sockets
}

func TestAManagerThatKeepsItsContainersLeavesOnlyIfItHasNone(t *testing.T) {
	t.Parallel()
	c, runs := newCluster(t), newTally(t)
	c.cfg.Node.OnStop = config.OnStopKeep
	c.cfg.Node.Dir = filepath.Join(c.cfg.Node.Dir, strings.Repeat("deep er ", 20)) // than a socket's address can be
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can have a socket there")
	}
	_, stop := c.startManager()
	c.order(runs.order(1, `echo $$; `+waitFor+`exit 4`))
	pid := c.pid(1)
	if must(stop()); !alive(pid) || c.count("leave") > 0 {
		t.Fatal("the node left, or its container did")
	}
	_, stop = c.startManager()
	runs.release()
	c.wantExit(1, 4, "")
	c.awaitNoFolders()
	if must(stop()); c.count("leave") != 1 {
		t.Error("an empty node did not leave")
	}
	c.await("the keepers to exit", func() bool { return len(c.keeperSockets()) == 0 })
}

// The cluster has given the node up, so it stops what it finds there, and grants that room again at once.
func TestWhatWasTakenBackIsGoneBeforeItsRoomIsUsed(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.KillGrace = time.Second
	crash := c.startManagerProcess()
	c.order(shell(1, `trap "" TERM; echo $$; exec sleep 600`))
	pid := c.pid(1)
	crash()
	c.decide(stop(1), shell(2, `! kill -0 $1 2>/dev/null`, strconv.Itoa(pid)))
	c.startManager()
	c.wantExit(2, 0, "")
}

// keeperOf returns the parent of a container's first process.
func (c *cluster) keeperOf(n int) int {
	c.order(shell(n, `echo $PPID`))
	return c.pid(n)
}

func TestTheContainersOfAKeeperThatDiesAreKilledAndLost(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		c.startManager()
		c.order(shell(1, escape+`sleep 600`), shell(2, `echo $$; exec env -i sleep 600`))
		pids := []int{c.pid(1), c.pid(2)}
		c.await("its process to be recorded", func() bool { return strings.Contains(c.record(2), "birth") })
		must(syscall.Kill(c.keeperOf(3), syscall.SIGKILL))
		for i, pid := range pids {
			if c.wantExit(i+1, -100, "its keeper"); alive(pid) {
				t.Errorf("container %d runs on", i+1)
			}
		}
		c.order(shell(4, `exit 3`))
		c.wantExit(4, 3, "")
	})
}

func (c *cluster) record(n int) (text string) {
	segments, _ := filepath.Glob(filepath.Join(c.cfg.Node.Dir, "log", "*"))
	for _, segment := range segments {
		data, _ := os.ReadFile(segment)
		for line := range strings.Lines(string(data)) {
			if strings.HasPrefix(line, containerID(n).String()+" ") {
				text += line
			}
		}
	}
	return text
}

func TestNeitherARebootNorAReusedProcessIDFoolsAManager(t *testing.T) {
	t.Parallel()
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(stranger.Start())
	t.Cleanup(func() { _ = stranger.Wait() })
	for boot, diagnostics := range map[string]string{"an earlier one": "its machine was restarted", proc.Boot(): "its keeper"} {
		c, runs := newCluster(t), newTally(t)
		records := []string{
			fmt.Sprintf(`{"start":{}}`+"\n"+`{"process":{"pid":%d,"birth":"%s+1"}}`+"\n", stranger.Process.Pid, boot),
			`{"start":{}}` + "\n" + `{"exit":{"status":0}}` + "\n", // after a power cut, its files may not be there
			`{"start":{}}` + "\n" + `{"exit":{"sta`,
			"", // after a reboot, this shows nothing
			`{"start":{}}` + "\n" + `{"exit":{"status":5}}` + "\n" + `{"exit":{"status":5,"synced":true}}` + "\n",
		}
		for i, record := range records {
			must(os.MkdirAll(c.folder(i+1), 0o700))
			must(os.WriteFile(filepath.Join(c.folder(i+1), "record"), []byte(record), 0o600))
			c.decide(runs.order(i+1, ""))
		}
		must(os.WriteFile(filepath.Join(c.cfg.Node.Dir, "boot"), []byte(boot), 0o600))
		c.startManager()
		c.wantExit(1, -100, diagnostics)
		c.wantExit(3, -100, diagnostics)
		if c.wantExit(5, 5, ""); boot == proc.Boot() {
			c.wantExit(2, 0, "")
			c.wantExit(4, 0, "")
			runs.want(t, 0, 0, 0, 1, 0)
		} else {
			c.wantExit(2, -100, diagnostics)
			c.wantExit(4, -100, diagnostics)
			runs.want(t, 0, 0, 0, 0, 0)
		}
	}
	if !alive(stranger.Process.Pid) {
		t.Error("a stranger was killed")
	}
}

func TestContainersEndWhenNoManagerCanComeBack(t *testing.T) {
	t.Parallel()
	for _, onStop := range []config.OnStop{config.OnStopAbandon, config.OnStopKeep} {
		c := newCluster(t)
		c.cfg.Node.OnStop = onStop
		crash := c.startManagerProcess()
		c.order(shell(1, escape+`sleep 600`))
		pid, keeper := c.pid(1), c.keeperOf(2)
		if crash(); onStop == config.OnStopKeep {
			must(os.RemoveAll(filepath.Join(c.cfg.Node.Dir, "keepers")))
		}
		c.await("the container and its keeper to end", func() bool { return !alive(pid) && !alive(keeper) })
	}
}

func chunks(requests []proto.Message) (all []*weftv1.LogChunk) {
	for _, request := range requests {
		r, _ := request.(*weftv1.PutLogRequest)
		all = append(all, r.GetChunks()...)
	}
	return all
}

func TestAFolderThatCannotBeRemovedDoesNotKeepAManagerFromStarting(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, stop := c.startManager()
	c.order(shell(1, `mkdir m && mount -t tmpfs none m`))
	if c.exit(1).GetExitStatus() != 0 {
		t.Skip("containers may not mount here")
	}
	t.Cleanup(func() { must(syscall.Unmount(c.folder(1)+"/work/m", 0)) })
	c.await("its record to be closed", func() bool { return strings.Contains(c.record(1), "done") })
	must(stop())
	c.startManager()
	c.order(shell(2, `exit 3`))
	c.wantExit(2, 3, "")
}

// The first release's keepers write a record in each folder, and do not count output.
func TestAContainerOfTheFirstReleasesKeeperLosesNoOutput(t *testing.T) {
	t.Parallel()
	type folder struct {
		ID   ids.Container
		Path string
	}
	type notice struct {
		Running []folder
		ID      ids.Container
		Exit    struct{ Status int }
	}
	c := newCluster(t)
	c.cfg.Node.Dir = openDir(t, "/tmp") + "/n" // short enough for a socket
	keepers := filepath.Join(c.cfg.Node.Dir, "keepers")
	must(errors.Join(os.MkdirAll(c.folder(1), 0o700), os.Mkdir(keepers, 0o700), os.WriteFile(c.cfg.Node.Dir+"/boot", []byte(proc.Boot()), 0o600)))
	must(errors.Join(os.WriteFile(c.folder(1)+"/record", []byte(`{"start":{}}`+"\n"), 0o600), os.WriteFile(c.folder(1)+"/stdout", []byte("1\n"), 0o600)))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", keepers+"/old.sock")
	must(err)
	defer listener.Close()
	attached := make(chan *gob.Encoder, 1)
	go func() {
		conn, err := listener.Accept()
		must(err)
		t.Cleanup(func() { _ = conn.Close() })
		out := gob.NewEncoder(conn)
		must(out.Encode(notice{Running: []folder{{containerID(1), c.folder(1)}}}))
		attached <- out
	}()
	c.startManager()
	c.pid(1)
	must(os.WriteFile(c.folder(1)+"/stdout", []byte("1\nlast\n"), 0o600))
	must((<-attached).Encode(notice{ID: containerID(1), Exit: struct{ Status int }{3}}))
	c.wantExit(1, 3, "")
	c.wantStdout(1, "1\nlast\n")
	c.awaitNoFolders()
}

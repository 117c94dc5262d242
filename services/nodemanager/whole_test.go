package nodemanager

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

var errNoRoom = apierr.New(apierr.Limit, "", "no room")

// data is [shell] for a task whose standard output is data.
func data(n int, script string) *weftv1.Order {
	order := shell(n, script)
	order.Start.Launch.KeepStdout = new(true)
	return order
}

// counting is what `seq n` prints.
func counting(n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strconv.Itoa(i+1) + "\n")
	}
	return text.String()
}

// wantGap waits for the end of a standard output, of which the cluster is to have only the beginning.
func (c *cluster) wantGap(n int, beginning string, length int64) {
	c.t.Helper()
	key := streamKey(containerID(n).String(), false)
	c.await("the end of its output", func() bool { return c.lengths[key] > 0 })
	c.with(func() {
		if string(c.output[key]) != beginning || c.lengths[key] != length {
			c.t.Errorf("container %d sent %.100q of %d bytes, want %q of %d", n, c.output[key], c.lengths[key], beginning, length)
		}
	})
}

func (c *cluster) awaitStdoutSize(n int, least int64) {
	c.t.Helper()
	c.await("its file to fill", func() bool {
		info, err := os.Stat(filepath.Join(c.folder(n), "stdout"))
		return err == nil && info.Size() >= least
	})
}

func TestDataWaitsForTheClusterAndOutlastsAManager(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.LogLimit, c.cfg.Node.OnStop = resource.MiB, config.OnStopKeep
	crash := c.startManagerProcess()
	c.refuse(1, errNoRoom)
	c.refuse(2, errNoRoom)
	c.order(data(1, `seq 1000000`), data(2, `echo short`), data(3, `echo only a log >&2`), data(4, `true`))
	c.awaitStdoutSize(1, 384<<10)
	c.wantExit(3, 0, "")
	c.wantExit(4, 0, "")
	crash()
	c.with(func() {
		if _, told := c.lengths[streamKey(containerID(3).String(), false)]; len(c.exits) != 2 || !told || len(c.lengths) != 1 {
			t.Errorf("before there was room, these ended: %v; and these streams: %v", c.exits, c.lengths)
		}
	})
	c.refuse(1, nil)
	c.refuse(2, nil)
	c.startManager()
	for n, want := range map[int]string{1: counting(1000000), 2: "short\n"} {
		c.wantExit(n, 0, "")
		c.wantGap(n, want, int64(len(want)))
	}
}

func TestDataThatFindsNoRoomFailsItsTaskAndIsKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.LogLimit, c.cfg.Node.RoomWait = resource.MiB, 300*time.Millisecond
	c.startManager()
	for n := range 4 {
		c.refuse(n+1, errNoRoom)
	}
	c.order(data(1, `exec yes`), data(2, `echo short`), data(3, `echo short; exit 3`), data(4, `echo $$; exec sleep 600`))
	for n, want := range map[int]int32{1: -111, 2: -111, 3: 3} {
		c.wantExit(n, want, status.OutputNotKept+": it waited for 300ms: no room")
	}
	for n := range 4 {
		c.refuse(n+1, nil)
	}
	c.wantStdout(2, "short\n")
	if !alive(c.pid(4)) {
		t.Error("a task that the lack of room did not hold up was stopped")
	}
	c.order(stop(4))
	c.awaitNoFolders()
}

func TestDataThatItsNodeLosesFailsItsTaskAndNothingStandsInForIt(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	c := newCluster(t)
	c.cfg.Node.RoomWait = 100 * time.Millisecond
	c.startManager()
	back := c.away("log-put")
	const written = `seq 1000; until [ "$(wc -c <../stdout)" = 3893 ]; do :; done 2>/dev/null; `
	c.order(data(1, `ln -s /dev/full ../stdout; seq 1000`), data(2, written+`rm ../stdout`), data(3, `ln -s /dev/full ../stdout; exec yes`))
	c.await("the file to go", func() bool { return strings.Contains(c.record(2), "exit") })
	back()
	c.wantExit(1, -111, "no space left")
	c.wantGap(1, "", 3893)
	c.wantExit(2, -111, status.OutputNotKept)
	c.wantExit(3, -111, "no space left")
	c.with(func() {
		if got := string(c.output[streamKey(containerID(2).String(), false)]); !strings.HasPrefix(counting(1000), got) {
			t.Errorf("the cluster was sent %.100q", got)
		}
	})
}

func TestProcessesThatOutliveTheFirstMayFinish(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		c.cfg.Node.LogLimit = resource.MiB
		c.startManager()
		const later = `(while kill -0 $$ 2>/dev/null; do :; done; seq 50000)`
		file, endless := filepath.Join(t.TempDir(), "f"), data(4, `yes & exit 0`)
		endless.Start.Launch.TimeoutMs = new(int64(300))
		c.refuse(4, errNoRoom)
		c.order(data(1, later+` & echo first`), data(2, `exec >`+file+` 2>&1; `+later+` &`), data(3, `sleep 600 >/dev/null 2>&1 &`), endless)
		c.wantExit(1, 0, "")
		c.wantStdout(1, "first\n"+counting(50000))
		c.wantExit(2, 0, "")
		if got, err := os.ReadFile(file); string(got) != counting(50000) {
			t.Errorf("the file has %d bytes: %v", len(got), err)
		}
		c.wantExit(3, 0, `"sleep" (pid `)
		c.await("its timeout", func() bool { return strings.Contains(c.record(4), "exit") })
		c.refuse(4, nil)
		c.wantExit(4, -111, `"yes" (pid `)
	})
}

func TestResultsThatFindNoRoomAreKeptUntilTheirAgeIsUp(t *testing.T) {
	t.Parallel()
	for name, age := range map[string]time.Duration{"taken later": time.Hour, "given up": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.cfg.Node.RoomWait, c.cfg.Node.KeepAge = 0, age
			c.override("result-put", func(proto.Message) error { return errNoRoom })
			_, stopManager := c.startManager()
			order := shell(1, `echo precious >f`)
			order.Start.Launch.Outputs = []string{"f"}
			c.order(order)
			c.wantExit(1, -111, "no room; its node offers them again")
			if age > 0 {
				c.await("its folder to be synced", func() bool { return strings.Contains(c.record(1), "synced") })
				must(stopManager())
				must(os.WriteFile(filepath.Join(c.cfg.Node.Dir, "boot"), []byte("an earlier one"), 0o600))
				c.override("result-put", nil)
				c.with(func() { c.requests["result-put"] = nil })
				c.startManager()
			}
			c.awaitNoFolders()
			if last, _ := c.sent("result-put")[0].(*weftv1.PutResultRequest); len(last.GetData()) == 0 {
				t.Errorf("the results were sent as %v", last)
			}
		})
	}
}

package bench

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// journalProbe writes to the journal every 5 ms, as a master does.
type journalProbe struct {
	b      *testing.B
	master *cluster.Master
	ask    int64
}

func newJournalProbe(b *testing.B, c *cluster.Cluster) *journalProbe {
	p := &journalProbe{b: b, master: c.Unmanaged()}
	expect.NoError(b, p.master.Call("register", &weftv1.RegisterRequest{}, &weftv1.RegisterReply{}))
	return p
}

// during reports how long writes take while work runs, and returns how long that does.
func (p *journalProbe) during(name string, work func() error) time.Duration {
	done, began := make(chan error, 1), time.Now()
	go func() { done <- work() }()
	var took []time.Duration
	for tick := time.Tick(5 * time.Millisecond); len(done) == 0 || len(took) == 0; <-tick {
		p.ask++
		sent := time.Now()
		expect.NoError(p.b, p.master.Call("allocate", &weftv1.AllocateRequest{Cancels: []int64{p.ask}}, &weftv1.AllocateReply{}))
		took = append(took, time.Since(sent))
	}
	expect.NoError(p.b, <-done)
	slices.Sort(took)
	p.b.ReportMetric(took[len(took)/2].Seconds()*1000, name+"-p50-ms")
	p.b.ReportMetric(took[len(took)*99/100].Seconds()*1000, name+"-p99-ms")
	return time.Since(began)
}

func (p *journalProbe) idle() {
	p.during("idle", func() error { <-time.After(10 * time.Second); return nil })
}

// unhurried returns a weft command that has as long as it takes.
func unhurried(b *testing.B, c *cluster.Cluster, args ...string) *exec.Cmd {
	hurried := c.Command(args...)
	cmd := exec.CommandContext(b.Context(), hurried.Path, args...)
	cmd.Env, cmd.Stderr = slices.Concat(hurried.Env, []string{"TMPDIR=" + b.TempDir()}), new(strings.Builder)
	return cmd
}

func runToEnd(cmd *exec.Cmd) error {
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, cmd.Stderr)
	}
	return nil
}

func fileHash(b *testing.B, path string) string {
	file, err := os.Open(path)
	expect.NoError(b, err)
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	expect.NoError(b, err)
	return string(hash.Sum(nil))
}

// roundTrip returns a folder with a new file of 500 MB, and what takes that to a task and back.
func roundTrip(b *testing.B, c *cluster.Cluster) (dir string, trip func() error) {
	dir = b.TempDir()
	in, err := os.Create(filepath.Join(dir, "in"))
	expect.NoError(b, err)
	_, err = io.CopyN(in, rand.Reader, 500e6)
	expect.NoError(b, errors.Join(err, in.Close()))
	syscall.Sync()
	return dir, func() error {
		return runToEnd(unhurried(b, c, "run", "--file", in.Name(), "--output", "out", "--output-dir", dir, "--", "mv", "in", "out"))
	}
}

// 500 MB of random bytes go to a task and come back, through separate processes and a stock NATS server on one disk. A
// master writes to the journal every 5 ms meanwhile.
//
// It is bound by the processors: each byte crosses NATS twice on each of four legs, and is written five times, against
// twice for the two runs of cp.
func BenchmarkRoundTrip(b *testing.B) {
	c := cluster.Start(b, cluster.Options{Settings: "storage: {files: 8G}\n"})
	var copies, trips []time.Duration
	for b.Loop() {
		dir, trip := roundTrip(b, c)
		copying := exec.CommandContext(b.Context(), "sh", "-c", "cp in there && sync there && cp there back && sync back")
		copying.Dir = dir
		began := time.Now()
		expect.NoError(b, copying.Run())
		copies, began = append(copies, time.Since(began)), time.Now()
		expect.NoError(b, trip())
		if trips = append(trips, time.Since(began)); fileHash(b, filepath.Join(dir, "in")) != fileHash(b, filepath.Join(dir, "0", "out")) {
			b.Fatal("another file came back")
		}
		expect.NoError(b, os.RemoveAll(dir))
	}
	slices.Sort(copies)
	slices.Sort(trips)
	b.ReportMetric(copies[len(copies)/2].Seconds(), "cp-s")
	b.ReportMetric(trips[len(trips)/2].Seconds(), "weft-s")
	reportPeaks(b, c)

	// The probe takes a good part of a core, so it has a trip of its own.
	probe := newJournalProbe(b, c)
	_, trip := roundTrip(b, c)
	probe.idle()
	probe.during("busy", trip)
}

// zeros counts what is written to it, and fails on any other byte.
type zeros struct {
	count   int64
	writer  *exec.Cmd
	peakMiB float64 // of that; the kernel's figure at its exit would include this process's
}

func (z *zeros) Write(p []byte) (int, error) {
	if bytes.Count(p, []byte{0}) != len(p) {
		return 0, fmt.Errorf("a byte after %d is not 0", z.count)
	}
	if z.count += int64(len(p)); z.count%(64<<20) < int64(len(p)) {
		z.peakMiB = max(z.peakMiB, peakMiB(z.writer.Process.Pid))
	}
	return len(p), nil
}

// An attached run takes 10 GiB of standard output through a store of 1 GiB. A task's output has one piece in flight at
// a time, which keeps it in order and limits its rate.
func BenchmarkTenGiBOfOutput(b *testing.B) {
	const size = 10 << 30
	c := cluster.Start(b, cluster.Options{Settings: "storage: {files: 1G}\n"})
	probe := newJournalProbe(b, c)
	for b.Loop() {
		probe.idle()
		cmd := unhurried(b, c, "run", "--", "head", "-c", fmt.Sprint(size), "/dev/zero")
		got := &zeros{writer: cmd}
		cmd.Stdout = got
		b.ReportMetric(probe.during("busy", func() error { return runToEnd(cmd) }).Seconds(), "weft-s")
		if got.count != size {
			b.Fatalf("%d bytes came", got.count)
		}
		b.ReportMetric(got.peakMiB, "client-MiB")
	}
	reportPeaks(b, c)
}

func reportPeaks(b *testing.B, c *cluster.Cluster) {
	for _, name := range []string{cluster.NATS, cluster.ClientAPI, "node0"} {
		b.ReportMetric(peakMiB(c.Pid(name)), name+"-MiB")
	}
	keepers, err := (&ps.Process{Pid: int32(c.Pid("node0"))}).Children()
	expect.NoError(b, err)
	b.ReportMetric(peakMiB(int(keepers[0].Pid)), "keeper-MiB")
}

// BenchmarkBackup gives the time that a write to the journal takes, with and without a backup under way.
//
// The cluster holds 200 MiB of files and 62 MiB of output, none of which compresses well.
func BenchmarkBackup(b *testing.B) {
	c, dir := cluster.Start(b, cluster.Options{Dev: true}), b.TempDir()
	data := make([]byte, 200<<20)
	_, _ = rand.Read(data) // it never fails
	if err := os.WriteFile(filepath.Join(dir, "data"), data, 0o600); err != nil {
		b.Fatal(err)
	}
	c.MustRun("run", "-n", "8", "--file", filepath.Join(dir, "data"), "--", "sh", "-c", "head -c 6000000 data | base64")
	probe := newJournalProbe(b, c)
	for b.Loop() {
		probe.idle()
		b.ReportMetric(probe.during("busy", c.Command("backup", filepath.Join(dir, "backup")).Run).Seconds(), "backup-s")
	}
}

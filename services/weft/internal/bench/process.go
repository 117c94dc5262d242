package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"syscall"

	ps "github.com/shirou/gopsutil/v4/process"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/services/weft/internal/dev"
)

// Part is what one process of a temporary cluster runs.
type Part string

const (
	whole         Part = "cluster" // NATS and every central service
	allButTracker Part = "rest"
	trackerAlone  Part = "tracker"
)

// Serve is the process that a measurement starts for a part of its cluster. It closes ready once it has
// begun, and stops at the end of lifeline, so that it cannot outlive the measurement.
func Serve(ctx context.Context, part Part, dir string, lifeline io.Reader, ready io.Closer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline) // an error ends it as well
		stop()
	}()
	log := host.NewLogger(os.Stderr, zap.WarnLevel)
	services := dev.Central()
	tracker := slices.IndexFunc(services, func(s host.Service) bool { return s.Name == auth.ResourceTracker })
	switch part {
	case trackerAlone:
		cfg, err := config.Load(clusterdir.Dir(dir).Config(), config.Node{})
		if err := errors.Join(err, ready.Close()); err != nil {
			return err
		}
		return host.Run(ctx, services[tracker], cfg, log)
	case allButTracker:
		services = slices.Delete(services, tracker, tracker+1)
	case whole:
	default:
		return fmt.Errorf("%q is not a part of a cluster", part)
	}
	cluster, err := dev.StartBare(ctx, dir, services, log)
	if err != nil {
		return err
	}
	if err = ready.Close(); err == nil {
		select {
		case <-ctx.Done():
		case <-cluster.Done():
		}
	}
	return errors.Join(err, cluster.Stop())
}

// Profile writes this process's CPU profile to NAME.pprof in a folder, until stop is called. With no
// folder it does nothing.
func Profile(folder, name string) (stop func() error, err error) {
	if folder == "" {
		return func() error { return nil }, nil
	}
	file, err := os.Create(filepath.Join(folder, name+".pprof"))
	if err != nil {
		return nil, err
	}
	return func() error { pprof.StopCPUProfile(); return file.Close() }, pprof.StartCPUProfile(file)
}

// process is a running [Serve].
type process struct{ *ps.Process }

func (c *cluster) spawn(part Part) (process, error) {
	cmd := exec.Command(c.command[0], slices.Concat(c.command[1:], []string{string(part), string(c.dir)})...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C must not stop it under its nodes and masters
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return process{}, err
	}
	ready, err := cmd.StdoutPipe()
	if err != nil {
		return process{}, err
	}
	if err := cmd.Start(); err != nil {
		return process{}, err
	}
	_, _ = io.Copy(io.Discard, ready) // if it has failed instead, Wait says so
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		c.fail(fmt.Errorf("the %s process ended: %w", part, cmp.Or(err, errors.New("exit status 0"))))
		exited <- err
	}()
	c.undo = append(c.undo, func() error {
		_ = lifeline.Close() // Wait may have closed it
		return <-exited
	})
	p, err := ps.NewProcess(int32(cmd.Process.Pid))
	return process{p}, err
}

// usage returns the processor time that the process has used, in seconds, and the memory that it holds.
func (p process) usage() (cpu float64, mib int, err error) {
	times, err := p.Times()
	if err != nil {
		return 0, 0, err
	}
	memory, err := p.MemoryInfo()
	if err != nil {
		return 0, 0, err
	}
	return times.User + times.System, int(memory.RSS >> 20), nil
}

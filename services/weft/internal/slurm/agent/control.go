package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// waitingSignals is how many signals may wait for the head to deliver them, before their senders do.
const waitingSignals = 16

// Signal is a signal for some of a job's processes.
type Signal struct {
	Number   syscall.Signal
	Script   bool   // the script's own process
	Children bool   // the script and what it has started
	Steps    bool   // the tasks of steps
	Step     string // with Steps, only of the step with this number
}

// Inside is the job that this process is part of.
type Inside struct{ allocation *allocation }

// Find returns the job that this process is part of, or nil if there is none.
func Find(ctx context.Context) (*Inside, error) {
	if os.Getenv(containerDir) == "" || !exists(filepath.Join(ownFolder(), socketName)) {
		return nil, nil //nolint:nilnil // to be outside a job is no error
	}
	l, err := dialLocally(ctx)
	if err != nil {
		return nil, err
	}
	defer l.close()
	reply, err := l.call(message{Describe: true})
	if err != nil {
		return nil, err
	}
	return &Inside{reply.Allocation}, nil
}

// Job returns what was submitted.
func (in *Inside) Job() *slurm.Job { return in.allocation.Job }

// Is reports whether an id names this job and nothing else.
func (in *Inside) Is(id slurm.JobID) bool {
	a := in.allocation
	if a.Job.IsArray() {
		return id.Number == a.Number && id.Indexes.Len() == 1 && id.Indexes.Has(a.Index)
	}
	return id.Number == a.Number && id.Whole()
}

// Requeue stops the job, and has it run again. This process is spared the SIGTERM, so that its caller sees it succeed.
func (in *Inside) Requeue(ctx context.Context) error {
	signal.Ignore(syscall.SIGTERM)
	return in.askHead(ctx, message{Requeue: true})
}

// Signal sends a signal.
func (in *Inside) Signal(ctx context.Context, s Signal) error {
	return in.askHead(ctx, message{Signal: &s})
}

func (in *Inside) askHead(ctx context.Context, m message) error {
	head, err := in.allocation.dial(ctx, 0)
	if err != nil {
		return err
	}
	defer head.close()
	_, err = head.call(m)
	return err
}

// RequeueIn is [Inside.Requeue] for a job's owner, given any of its containers.
func RequeueIn(ctx context.Context, c *client.Client, container ids.Container) error {
	return control(ctx, c, container, "requeue")
}

// SignalIn is [Inside.Signal] for a job's owner, given any of its containers.
func SignalIn(ctx context.Context, c *client.Client, container ids.Container, s Signal) error {
	return control(ctx, c, container, "signal", fmt.Sprintf("%d %t %t %t %s", s.Number, s.Script, s.Children, s.Steps, strconv.Quote(s.Step)))
}

// control runs [Control] in a container. Only the agent knows where the node's weft is, and it may have yet to start.
func control(ctx context.Context, c *client.Client, container ids.Container, args ...string) error {
	const script = `at=$WEFT_CONTAINER_DIR/.slurm; for _ in 1 2 3 4 5 6 7 8 9 10; do [ -S "$at/agent" ] || /bin/sleep 1; done; exec "$at/weft" "$@"`
	var complaint strings.Builder
	stream, err := c.Exec(ctx, container, append([]string{"/bin/sh", "-c", script, "sh", slurm.JobCommand}, args...), client.Process{Stderr: &complaint})
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	}
	exit, diagnostics, err := stream.Wait()
	if err == nil && exit != 0 {
		return errors.New(strings.TrimSpace(strings.TrimPrefix(complaint.String(), "weft: ") + diagnostics))
	}
	return err
}

// Control does what [RequeueIn] or [SignalIn] asks for, in the job's container.
func Control(ctx context.Context, args []string) error {
	in, err := Find(ctx)
	var s Signal
	switch {
	case err != nil:
		return err
	case in == nil:
		return errors.New("no job is running here")
	case len(args) == 1 && args[0] == "requeue":
		return in.Requeue(ctx)
	case len(args) != 2 || args[0] != "signal":
		return fmt.Errorf("%q is no request to a job", args)
	}
	if _, err := fmt.Sscanf(args[1], "%d %t %t %t %q", &s.Number, &s.Script, &s.Children, &s.Steps, &s.Step); err != nil {
		return fmt.Errorf("%q is no signal: %w", args[1], err)
	}
	return in.Signal(ctx, s)
}

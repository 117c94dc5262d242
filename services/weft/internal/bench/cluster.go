package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Setup describes a temporary cluster.
type Setup struct {
	Nodes, Masters int
	// Command starts a process that calls [Serve] with its last two arguments, which are added.
	Command []string
}

// cluster is a temporary cluster, with its simulated nodes and masters.
type cluster struct {
	command []string
	dir     clusterdir.Dir
	fail    context.CancelCauseFunc
	undo    []func() error // for each step of the start, in order

	central, tracker process // the same, unless the tracker runs apart
	client           *client.Client
	masters          []*master
	started          atomic.Int64 // containers that nodes were told to start
}

// withCluster calls measure on a cluster whose nodes each hold so many containers, and then checks its counts.
func withCluster(ctx context.Context, s Setup, part Part, slots int, measure func(context.Context, *cluster) error) (err error) {
	dir, err := os.MkdirTemp("", "weft-bench-")
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	c := &cluster{command: s.Command, dir: clusterdir.Dir(dir), fail: fail}
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		fail(nil)
		for _, undo := range slices.Backward(c.undo) {
			err = errors.Join(err, undo())
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()
	if err := c.start(ctx, s, part, slots); err != nil {
		return err
	}
	if err := measure(ctx, c); err != nil {
		return err
	}
	return c.verify(ctx, s.Nodes)
}

func (c *cluster) start(ctx context.Context, s Setup, part Part, slots int) (err error) {
	if c.central, err = c.spawn(part); err != nil {
		return err
	}
	c.tracker = c.central
	if part == allButTracker {
		if c.tracker, err = c.spawn(trackerAlone); err != nil {
			return err
		}
	}
	if c.client, err = client.Open(ctx, c.dir.Client()); err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { c.client.Close(); return nil })
	if err := c.startNodes(ctx, s.Nodes, slots); err != nil {
		return err
	}
	for range s.Masters {
		m, err := newMaster(ctx, c.client, string(c.dir))
		if err != nil {
			return err
		}
		c.masters, c.undo = append(c.masters, m), append(c.undo, func() error { m.Close(); return nil })
	}
	_, err = c.historyLag(ctx)
	return err
}

func (c *cluster) startNodes(ctx context.Context, count, slots int) error {
	cfg, err := config.Load(c.dir.Config(), config.Node{})
	if err != nil {
		return err
	}
	names := make([]ids.Node, count)
	for i := range names {
		names[i] = ids.Node(fmt.Sprint("node", i))
	}
	if err := c.dir.Admit("", names); err != nil {
		return err
	}
	var running sync.WaitGroup
	c.undo = append(c.undo, func() error { running.Wait(); return nil })
	var joining errgroup.Group
	joining.SetLimit(32)
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		joining.Go(func() error {
			n := &node{name: name, started: &c.started}
			if err := n.join(ctx, cfg.URL, c.dir.Credentials().Node(name), slots); err != nil {
				c.fail(fmt.Errorf("%s: %w", name, err))
				return err
			}
			running.Go(func() { c.fail(fmt.Errorf("%s: %w", name, n.run(ctx))) })
			return nil
		})
	}
	return joining.Wait()
}

// eachMaster runs work for all the masters side by side.
func (c *cluster) eachMaster(ctx context.Context, work func(ctx context.Context, i int, m *master) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, m := range c.masters {
		group.Go(func() error { return work(ctx, i, m) })
	}
	return group.Wait()
}

// historyLag times a read of history, which is answered when history has all that the journal had.
func (c *cluster) historyLag(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	_, err := c.client.ReadHistory(ctx, history.Query{}, 0)
	return time.Since(began), err
}

// verify compares what the masters asked for with what they, the nodes and history saw.
func (c *cluster) verify(ctx context.Context, nodes int) error {
	var granted, completed int
	for _, m := range c.masters {
		if m.granted != m.asked {
			return fmt.Errorf("%s asked for %d containers, and was granted %d", m.Attempt, m.asked, m.granted)
		}
		granted, completed = granted+m.granted, completed+m.completed
	}
	if started := int(c.started.Load()); started != completed {
		return fmt.Errorf("the nodes started %d containers, and the masters saw %d end", started, completed)
	}
	var starts, finishes int
	for record, err := range history.Read(ctx, c.client, history.Query{FromStart: true}) {
		switch {
		case err != nil:
			return err
		case record.ContainerStart != nil:
			starts++
		case record.ContainerFinish != nil:
			finishes++
		}
	}
	if starts != granted || finishes != completed {
		return fmt.Errorf("history has %d starts and %d finishes, and the masters saw %d and %d", starts, finishes, granted, completed)
	}
	listed, err := c.client.Nodes(ctx)
	listed = slices.DeleteFunc(listed, func(n client.Node) bool { return n.State != status.NodeRunning })
	if err == nil && len(listed) != nodes {
		return fmt.Errorf("only %d of the %d nodes are still running", len(listed), nodes)
	}
	return err
}

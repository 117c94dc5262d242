// Package health owns a node's health checks. It measures the node's disk and runs the operator's
// script, and tells nobody: heartbeats carry what it finds.
package health

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/service/retry"
)

// firstWait is how long [Checker.Start] waits for the first results. A manager that is taking back its
// containers must register before its node expires, however slow the script is.
const firstWait = time.Second

// Checker repeats a node's checks.
type Checker struct {
	cfg    config.Health
	log    *zap.Logger
	probes []probe

	mu       sync.Mutex
	problems []string // by probe
}

// probe is one check. Calls of run never overlap.
type probe struct {
	name string
	run  func(context.Context) (problem string)
}

// New returns a checker for the disk that holds dir. It starts nothing.
func New(cfg config.Health, dir string, log *zap.Logger) *Checker {
	c := &Checker{cfg: cfg, log: log}
	if cfg.DiskLimit != 0 {
		c.add("the check of "+dir, (&disk{dir: dir, limit: cfg.DiskLimit, measure: measure}).run)
	}
	if cfg.Script != "" {
		c.add("the health script "+cfg.Script, script(cfg.Script).run)
	}
	return c
}

func (c *Checker) add(name string, run func(context.Context) string) {
	c.probes, c.problems = append(c.probes, probe{name, run}), append(c.problems, name+" has not finished yet")
}

// Start repeats the checks until stop is called. It returns when each has a result, or after [firstWait].
func (c *Checker) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	first, cancelFirst := context.WithTimeout(ctx, firstWait)
	defer cancelFirst()
	var loops sync.WaitGroup
	checked := make(chan struct{}, len(c.probes))
	for i := range c.probes {
		loops.Go(func() { c.repeat(ctx, i, sync.OnceFunc(func() { checked <- struct{}{} })) })
	}
	for range c.probes {
		select {
		case <-checked:
		case <-first.Done():
		}
	}
	return func() {
		cancel()
		loops.Wait()
	}
}

func (c *Checker) repeat(ctx context.Context, i int, checked func()) {
	for {
		c.runOnce(ctx, i)
		checked()
		if retry.Pause(ctx, c.cfg.Interval) != nil {
			return
		}
	}
}

// runOnce does not trust a probe to heed its deadline: a call into a dead disk cannot be interrupted.
// It waits for such a probe, so that they never pile up, unless the checker is stopping.
func (c *Checker) runOnce(ctx context.Context, i int) {
	limited, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	result := make(chan string, 1)
	go func() { result <- c.probes[i].run(limited) }()
	var problem string
	pending := result
	select {
	case problem = <-result:
		pending = nil
	case <-limited.Done():
	}
	if limited.Err() != nil {
		problem = c.probes[i].name + " did not finish within " + c.cfg.Timeout.String()
	}
	if ctx.Err() == nil {
		c.set(i, problem)
	}
	if pending == nil {
		return
	}
	select {
	case <-pending:
	case <-ctx.Done():
		select { // a script is being killed, and must not outlive the manager
		case <-pending:
		case <-time.After(2 * killWait):
		}
	}
}

func (c *Checker) set(i int, problem string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch was := c.problems[i]; {
	case problem == was:
	case problem != "":
		c.log.Warn("the node is unhealthy, and takes no new containers", zap.String("problem", problem))
	default:
		c.log.Info(c.probes[i].name + " passes")
	}
	c.problems[i] = problem
}

// Problem says why the node is unhealthy, in text that a heartbeat can carry. It is empty if it is not.
// The caller may know of other problems.
func (c *Checker) Problem(others ...string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := strings.Join(slices.DeleteFunc(slices.Concat(c.problems, others), func(p string) bool { return p == "" }), "; ")
	return check.Cut(strings.ToValidUTF8(text, "\uFFFD"), check.MaxProblem)
}

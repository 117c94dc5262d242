// Package health owns a node's opinion of itself. It looks at the node's disk and runs the operator's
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

// firstWait is how long [Watch.Start] waits for the first results. A manager that is taking back its
// containers must register before its node expires, however slow the script is.
const firstWait = time.Second

// Watch repeats a node's checks.
type Watch struct {
	cfg    config.Health
	log    *zap.Logger
	probes []probe

	mu       sync.Mutex
	problems []string // by probe
}

// probe is one check. Calls of look never overlap.
type probe struct {
	name string
	look func(context.Context) (problem string)
}

// New returns a watch over the disk that holds dir. It starts nothing.
func New(cfg config.Health, dir string, log *zap.Logger) *Watch {
	w := &Watch{cfg: cfg, log: log}
	if cfg.DiskLimit != 0 {
		w.add("the check of "+dir, (&disk{dir: dir, limit: cfg.DiskLimit, measure: measure}).look)
	}
	if cfg.Script != "" {
		w.add("the health script "+cfg.Script, script(cfg.Script).look)
	}
	return w
}

func (w *Watch) add(name string, look func(context.Context) string) {
	w.probes, w.problems = append(w.probes, probe{name, look}), append(w.problems, name+" has not finished yet")
}

// Start repeats the checks until stop is called. It returns when each has a result, or after [firstWait].
func (w *Watch) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	first, cancelFirst := context.WithTimeout(ctx, firstWait)
	defer cancelFirst()
	var loops sync.WaitGroup
	looked := make(chan struct{}, len(w.probes))
	for i := range w.probes {
		loops.Go(func() { w.repeat(ctx, i, sync.OnceFunc(func() { looked <- struct{}{} })) })
	}
	for range w.probes {
		select {
		case <-looked:
		case <-first.Done():
		}
	}
	return func() {
		cancel()
		loops.Wait()
	}
}

func (w *Watch) repeat(ctx context.Context, i int, looked func()) {
	for {
		w.lookOnce(ctx, i)
		if looked(); retry.Pause(ctx, w.cfg.Interval) != nil {
			return
		}
	}
}

// lookOnce does not trust a probe to heed its deadline: a call into a dead disk cannot be interrupted.
// It waits for such a probe, so that they never pile up, unless the watch is stopping.
func (w *Watch) lookOnce(ctx context.Context, i int) {
	limited, cancel := context.WithTimeout(ctx, w.cfg.Timeout)
	defer cancel()
	result := make(chan string, 1)
	go func() { result <- w.probes[i].look(limited) }()
	var problem string
	pending := result
	select {
	case problem = <-result:
		pending = nil
	case <-limited.Done():
	}
	if limited.Err() != nil {
		problem = w.probes[i].name + " did not finish within " + w.cfg.Timeout.String()
	}
	if ctx.Err() == nil {
		w.set(i, problem)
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

func (w *Watch) set(i int, problem string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch was := w.problems[i]; {
	case problem == was:
	case problem != "":
		w.log.Warn("the node is unhealthy, and takes no new containers", zap.String("problem", problem))
	default:
		w.log.Info(w.probes[i].name + " passes")
	}
	w.problems[i] = problem
}

// Problem says why the node is unhealthy, in text that a heartbeat can carry. It is empty if it is not.
// The caller may know of other problems.
func (w *Watch) Problem(others ...string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := strings.Join(slices.DeleteFunc(slices.Concat(w.problems, others), func(p string) bool { return p == "" }), "; ")
	return check.Cut(strings.ToValidUTF8(text, "\uFFFD"), check.MaxProblem)
}

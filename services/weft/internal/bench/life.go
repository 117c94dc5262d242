package bench

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/launch"
)

const (
	// inFlight is the most containers that a master has asked for and not seen end.
	inFlight = 4 * asksInRequest

	// History's lag is sampled this often, and memory at every tenth of a run.
	lagEvery      = 250 * time.Millisecond
	memorySamples = 10

	// A master that keeps to a rate asks this often.
	askEvery = 50 * time.Millisecond
)

// Load is a stream of containers that end as soon as they start.
type Load struct {
	Duration time.Duration
	Rate     int // containers a second; with 0, as many as the cluster takes
}

// LifeResult is the speed at which containers are asked for, granted, started, ended and put in history.
type LifeResult struct {
	Nodes      int     `json:"nodes"`
	Masters    int     `json:"masters"`
	Containers int     `json:"containers"`
	Seconds    float64 `json:"seconds"` // until history has the last end
	Rate       float64 `json:"containers_per_s"`
	HistoryLag float64 `json:"max_history_lag_s"`

	// Of the process that is measured.
	Cores  float64 `json:"cores"`
	Memory []int   `json:"memory_mib"`
}

// Life runs a load, and measures the process that has NATS and every service.
func Life(ctx context.Context, s Setup, l Load) (*LifeResult, error) { return life(ctx, s, whole, l) }

// Heartbeats runs a load with the tracker in a process of its own, and measures that. Like every run, it
// fails if a node is given up as lost.
func Heartbeats(ctx context.Context, s Setup, l Load) (*LifeResult, error) {
	return life(ctx, s, allButTracker, l)
}

func life(ctx context.Context, s Setup, part Part, l Load) (*LifeResult, error) {
	r := &LifeResult{Nodes: s.Nodes, Masters: s.Masters}
	return r, withCluster(ctx, s, part, 32, func(ctx context.Context, c *cluster) error {
		before, _, err := c.tracker.usage()
		if err != nil {
			return err
		}
		began := time.Now()
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return r.watchMemory(running, c.tracker, l.Duration) })
		group.Go(func() error {
			for time.Since(began) < l.Duration {
				if err := r.noteLag(running, c, lagEvery); err != nil {
					return err
				}
			}
			return nil
		})
		group.Go(func() error {
			return c.eachMaster(running, func(ctx context.Context, _ int, m *master) error {
				return m.stream(ctx, began, l.Duration, float64(l.Rate)/float64(s.Masters))
			})
		})
		if err := group.Wait(); err != nil {
			return err
		}
		if err := r.noteLag(ctx, c, 0); err != nil {
			return err
		}
		seconds := time.Since(began).Seconds()
		after, _, err := c.tracker.usage()
		for _, m := range c.masters {
			r.Containers += m.completed
		}
		r.Seconds, r.Rate, r.Cores = hundredths(seconds), math.Round(float64(r.Containers)/seconds), hundredths((after-before)/seconds)
		return err
	})
}

func (r *LifeResult) noteLag(ctx context.Context, c *cluster, after time.Duration) error {
	if err := retry.Pause(ctx, after); err != nil {
		return err
	}
	lag, err := c.historyLag(ctx)
	r.HistoryLag = max(r.HistoryLag, hundredths(lag.Seconds()))
	return err
}

func (r *LifeResult) watchMemory(ctx context.Context, p process, duration time.Duration) error {
	for range memorySamples {
		if err := retry.Pause(ctx, duration/memorySamples); err != nil {
			return err
		}
		_, mib, err := p.usage()
		if err != nil {
			return err
		}
		r.Memory = append(r.Memory, mib)
	}
	return nil
}

// stream asks for containers until the time is up, at a rate unless that is 0, and waits for them to end.
func (m *master) stream(ctx context.Context, began time.Time, duration time.Duration, rate float64) (err error) {
	spec := &launch.Spec{Command: []string{"true"}}
	for next := began; err == nil && time.Since(began) < duration; {
		n := asksInRequest
		if rate > 0 {
			n = min(n, max(1, int(rate*(time.Since(began)+askEvery).Seconds())-m.asked)) // with any that are overdue
			next = began.Add(time.Duration(float64(m.asked) / rate * float64(time.Second)))
		}
		switch {
		case m.asked+n-m.completed <= inFlight && !time.Now().Before(next):
			err = m.ask(ctx, n, spec)
		case m.completed < m.asked:
			err = m.receive(ctx)
		default:
			err = retry.Pause(ctx, min(time.Until(next), duration-time.Since(began)))
		}
	}
	for err == nil && m.completed < m.asked {
		err = m.receive(ctx)
	}
	return err
}

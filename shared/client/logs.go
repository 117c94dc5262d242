package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// Output is stored apart from a container's end. It is given up when the cluster has had none to show
// for this long.
const outputPatience = 15 * time.Second

// ErrOutputMissing says that a container wrote more than the cluster has stored, as when its node died
// just after it ended, it passed its node's limit, or retention has ended. What there is has been delivered.
var ErrOutputMissing = errors.New("output is missing")

// Chunk is a piece of a container's output.
type Chunk struct {
	Container ids.Container `json:"container_id"`
	Stderr    bool          `json:"stderr"`
	Data      []byte        `json:"data"`
	Cut       int64         `json:"cut"` // how many bytes of the stream are missing just before these
}

// LogQuery chooses output.
type LogQuery struct {
	App       ids.App       // that of all this application's containers,
	Container ids.Container // or that of this container
	Follow    bool          // go on until it has ended
}

// Logs yields output in the order in which it was stored, each byte once. That of ended containers is
// complete, or the last error is [ErrOutputMissing].
func (c *Client) Logs(ctx context.Context, q LogQuery) iter.Seq2[Chunk, error] {
	return c.readLog(q.id(), func(r *logReader) error {
		// History says when to stop, and how much there is to wait for. Output flows until it has.
		var (
			want  written
			group errgroup.Group
		)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		flowing, ended := context.WithCancel(ctx)
		group.Go(func() (err error) {
			defer ended()
			want, err = c.outputSizes(ctx, q)
			return err
		})
		if err := r.follow(flowing); !errors.Is(err, context.Canceled) {
			cancel()
			_ = group.Wait() // it was cut short, and err says why
			return err
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := c.awaitOutput(ctx, r, want.sizes, want.lastEnd); err != nil || len(want.lost) == 0 {
			return err
		}
		return lostOutput(want.lost)
	})
}

// Output yields all that an ended container wrote, or ends with [ErrOutputMissing]. For one who has the
// finish record it is cheaper than [Client.Logs].
func (c *Client) Output(ctx context.Context, end *history.ContainerFinishData) iter.Seq2[Chunk, error] {
	return c.readLog(end.ID.String(), func(r *logReader) error {
		if end.OutputBytes == 0 {
			return nil
		}
		if err := c.awaitOutput(ctx, r, map[ids.Container]int64{end.ID: end.OutputBytes}, end.FinishedAt); err != nil || end.OutputBytes > 0 {
			return err
		}
		return lostOutput([]ids.Container{end.ID})
	})
}

func lostOutput(lost []ids.Container) error {
	others := ""
	if len(lost) > 1 {
		others = fmt.Sprintf(", as were %d others", len(lost)-1)
	}
	return fmt.Errorf("%w, if there was more: %s was lost with its node%s", ErrOutputMissing, lost[0], others)
}

func (c *Client) awaitOutput(ctx context.Context, r *logReader, want map[ids.Container]int64, end time.Time) error {
	err := r.drain(ctx, want, patienceAfter(end, c.missedOutput.Load()))
	if errors.Is(err, ErrOutputMissing) {
		c.missedOutput.Store(true)
	}
	return err
}

// patienceAfter counts the time since an end once output has been missed, or all that is long gone would
// cost a whole wait each time. Until then an end that seems old may be from before an outage, or by another clock.
func patienceAfter(end time.Time, missed bool) time.Duration {
	if !missed && time.Since(end) < 24*time.Hour {
		return outputPatience
	}
	return min(max(outputPatience-time.Since(end), 2*time.Second), outputPatience)
}

func (q LogQuery) id() string {
	if q.Container != (ids.Container{}) {
		return q.Container.String()
	}
	return q.App.String()
}

// written is how much ended containers wrote, and when the last of them ended.
type written struct {
	sizes   map[ids.Container]int64
	lastEnd time.Time
	lost    []ids.Container // their nodes never said
}

// outputSizes returns how much the ended containers wrote. To follow, it first waits for the last end.
func (c *Client) outputSizes(ctx context.Context, q LogQuery) (written, error) {
	all := q.Container == ids.Container{}
	from := history.Query{App: q.App, FromStart: true}
	if !all {
		from.App = q.Container.App()
	}
	w, known := written{sizes: map[ids.Container]int64{}}, false
	// What is stored is read first, so that an unknown id is an error, and not an endless wait.
	for read := history.Read; ; read = history.Subscribe {
		for r, err := range read(ctx, c.KeptHistory(), from) {
			if err != nil {
				return w, err
			}
			end := r.ContainerFinish
			mine := end != nil && (all || end.ID == q.Container)
			if mine && end.OutputBytes > 0 {
				w.sizes[end.ID], w.lastEnd = end.OutputBytes, end.FinishedAt
			} else if mine && end.OutputBytes < 0 {
				w.lost = append(w.lost, end.ID)
			}
			known = known || all || mine || r.ContainerStart != nil && r.ContainerStart.ID == q.Container
			if known && (r.ApplicationFinish != nil || mine && !all) {
				return w, nil
			}
			from.After = r.Cursor
		}
		if !known {
			return w, apierr.New(apierr.NotFound, "", "history has no record of %s", q.id())
		}
		if !q.Follow {
			return w, nil
		}
	}
}

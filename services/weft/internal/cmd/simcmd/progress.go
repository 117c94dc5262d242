package simcmd

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/weftrm/weft/services/scheduler/sim"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

// run runs a scenario, with a progress bar if standard error is a terminal.
// A run has nothing to save, so Ctrl-C is left to end the process.
func run(sc *scenario.Scenario, options sim.Options) (*report.Report, error) {
	if term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
		bar := newProgressBar(os.Stderr, goalOf(sc, options.Until))
		defer bar.close()
		options.Progress = bar.set
	}
	return sim.Run(sc, options)
}

// goal is where a run ends at the latest.
type goal struct {
	tasks int64          // or scenario.Endless
	until *time.Duration // or nil
}

func goalOf(sc *scenario.Scenario, until *time.Duration) goal {
	g := goal{until: until}
	for i := range sc.Apps {
		g.tasks += min(sc.Apps[i].Size(), scenario.Endless-g.tasks)
	}
	return g
}

// share returns how much of a run is done, by its tasks or by its time, whichever is nearer to the end.
func (g goal) share(p sim.Progress) float64 {
	share := float64(p.Tasks) / float64(max(g.tasks, 1))
	if g.until != nil {
		share = max(share, float64(p.Time)/float64(max(*g.until, 1)))
	}
	return min(share, 1)
}

func (g goal) count(p sim.Progress) string {
	if g.tasks == scenario.Endless {
		return fmt.Sprintf("%d tasks", p.Tasks)
	}
	return fmt.Sprintf("%d of %d tasks", p.Tasks, g.tasks)
}

// progressBar reads the latest progress each time that it is drawn, since a run has millions of instants.
type progressBar struct {
	screen *mpb.Progress
	bar    *mpb.Bar

	mu     sync.Mutex
	latest sim.Progress
}

func newProgressBar(to io.Writer, g goal) *progressBar {
	const steps = 1000
	b := &progressBar{screen: mpb.New(mpb.WithOutput(to), mpb.WithWidth(30))}
	b.bar = b.screen.AddBar(0,
		mpb.BarFillerMiddleware(func(style mpb.BarFiller) mpb.BarFiller {
			return mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
				s.Current, s.Total = int64(steps*g.share(b.get())), steps
				return style.Fill(w, s)
			})
		}),
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return g.count(b.get()) })),
		mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO), decor.Any(func(decor.Statistics) string {
			return fmt.Sprintf(", at %s", b.get().Time.Truncate(time.Second))
		})),
	)
	return b
}

func (b *progressBar) set(p sim.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest = p
}

func (b *progressBar) get() sim.Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest
}

// close takes the bar off the screen.
func (b *progressBar) close() {
	b.bar.Abort(true)
	b.screen.Wait()
}

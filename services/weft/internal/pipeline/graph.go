package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// readStage reads all that planning needs of a stage: how its tasks stand, and the same of the stages that it waits for.
func (p *planner) readStage(ctx context.Context, s *stage) error {
	if s.read {
		return nil
	}
	s.read = true
	if err := p.readRuns(ctx, s); err != nil {
		return err
	}
	for _, r := range s.runs {
		var err error
		if r.after, err = p.links(ctx, s, r.start.Dependencies); err != nil {
			return err
		}
	}
	for _, l := range s.head.after { // tasks that never ran may be the fault of a stage further up
		if l.run == nil || !slices.ContainsFunc(l.run.stage.head.tasks, func(t client.Outcome) bool { return t.Start == nil }) {
			continue
		}
		if err := p.readStage(ctx, l.run.stage); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) readRuns(ctx context.Context, s *stage) error {
	for _, r := range s.runs {
		if err := p.readOutcomes(ctx, r); err != nil {
			return err
		}
	}
	return s.head.checkWhole()
}

// links reads what a stage depends on. It leaves out a rerun's wait for an earlier run of its own stage.
func (p *planner) links(ctx context.Context, s *stage, dependencies []client.Dependency) (links []link, _ error) {
	for _, d := range dependencies {
		upstream, err := p.stageOf(ctx, d.App)
		switch {
		case unreadable(err):
			links = append(links, link{Dependency: d})
		case err != nil:
			return nil, err
		case upstream != s:
			if err := cmp.Or(p.readRuns(ctx, upstream), p.readOutcomes(ctx, p.runs[d.App])); err != nil {
				return nil, err
			}
			links = append(links, link{d, p.runs[d.App]})
		}
	}
	return links, nil
}

func (p *planner) stageOf(ctx context.Context, app ids.App) (*stage, error) {
	r, err := p.run(ctx, app)
	if err != nil {
		return nil, err
	}
	return p.stage(ctx, r, p.client.User())
}

// downstream returns a stage and all of the user's that depend on it, each after those that it waits for.
func (p *planner) downstream(ctx context.Context, from *stage) ([]*stage, error) {
	var order []*stage
	seen := map[*stage]bool{}
	var visit func(s *stage) error
	visit = func(s *stage) error {
		seen[s] = true
		for _, id := range s.foreign {
			p.note("%s depends on %s, but is another user's, and is not run again", id, s.name())
		}
		for _, id := range slices.Backward(s.dependents) {
			next, err := p.stageOf(ctx, id)
			switch {
			case unreadable(err):
				p.note("%s depends on %s, but is not a batch, or is no longer kept; submit it again yourself, and what depends on it", id, s.name())
				continue
			case err != nil:
				return err
			case seen[next]:
				continue
			case next.head.job.Launch.Attached:
				p.note("%s depends on %s, but read standard input, which is not kept; submit it again yourself, and what depends on it", id, s.name())
				continue
			}
			if err := p.readStage(ctx, next); err != nil {
				return err
			}
			if next.head.linkTo(s) == nil { // its rerun was told to wait for something else
				continue
			}
			if err := visit(next); err != nil {
				return err
			}
		}
		order = append(order, s)
		return nil
	}
	err := visit(from)
	slices.Reverse(order)
	return order, err
}

// linkTo returns the run of a stage that this run waited for, if any.
func (r *run) linkTo(s *stage) *run {
	for _, l := range r.after {
		if l.run != nil && l.run.stage == s {
			return l.run
		}
	}
	return nil
}

// name returns what messages call a stage: the newest of its runs that has been submitted.
func (s *stage) name() string {
	last := s.runs[len(s.runs)-1]
	return fmt.Sprintf("%s (%s)", last.id, cli.Plain(last.start.Name))
}

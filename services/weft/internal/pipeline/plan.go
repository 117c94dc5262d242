package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weftrm/weft/internal/tasklist"
	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Changes are for the stage that a rerun names.
type Changes struct {
	// List, if set, reads a corrected list. It is given the job as it was.
	List func(old *batch.Job) ([]client.Task, error)

	// After, unless it is empty, replaces the applications that the stage waits for as a whole and takes no results from.
	After []client.Dependency
}

// Plan is what a rerun has to submit. It follows from what the cluster has, and from nothing else, so one that was
// carried out in part is finished by making another.
type Plan struct {
	Steps []*Step  // for the stage that was named, and then those that depend on it, each after what it waits for
	Notes []string // on what is left as it is
	Left  []string // the tasks that cannot run, as they wait for a failure which this plan does not reach
	Alone bool     // the batch is in no pipeline, and no other run of it has corrected its list
}

// Step is the rerun of one stage.
type Step struct {
	Of   ids.App    // the stage's newest run
	Name string     // what messages call that
	Job  *batch.Job // with only the tasks that are to run, which may be none

	// These count the tasks by why they run.
	Failed, Unfinished, Changed, Added, Dependent int

	UnderWay *batch.Job // that of Of, if it is itself a rerun and has not ended

	planned *run
	outlast []ids.App // earlier runs of the stage in which one of its tasks may yet be running
}

type planner struct {
	*reader
	Plan
	named *stage
}

func (p *planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// PlanRerun plans to run again what did not succeed in a batch that has ended, and in the stages that depend on it.
// An error that is the fault of the changes is a [cli.UsageError].
func PlanRerun(ctx context.Context, c *client.Client, app ids.App, changes Changes) (*Plan, error) {
	p := &planner{reader: newReader(c)}
	stages, err := p.readNamed(ctx, app, changes)
	if err != nil {
		return nil, err
	}
	after, err := p.replaceLinks(ctx, stages, changes.After)
	if err != nil {
		return nil, err
	}
	rows, err := p.correctedRows(changes)
	if err != nil {
		return nil, cli.UsageError{Err: err}
	}
	for _, s := range stages {
		if s != p.named {
			after, rows = s.head.after, nil
		}
		if err := p.planStage(s, after, rows); err != nil {
			return nil, cli.UsageError{Err: err}
		}
	}
	return &p.Plan, nil
}

// readNamed reads the stage of an application, and returns it with those that depend on it.
func (p *planner) readNamed(ctx context.Context, app ids.App, changes Changes) ([]*stage, error) {
	r, err := p.run(ctx, app)
	if err != nil {
		return nil, err
	} else if r.job.Outline {
		return nil, fmt.Errorf("only the user of %s and the cluster's admins may read its command and files, and so run it again", app)
	}
	own := &run{id: app, job: r.job} // without those that it reruns
	if err := p.readOutcomes(ctx, own); err != nil {
		return nil, err
	} else if own.finish == nil {
		return nil, fmt.Errorf("%s has not ended, so more may fail; use `weft app wait %[1]s` or `weft app kill %[1]s` first", app)
	}
	if p.named, err = p.stage(ctx, r, p.client.User()); err != nil {
		return nil, err
	}
	p.Alone = len(own.start.Dependencies)+len(p.named.dependents)+len(changes.After) == 0 && (r == p.named.head || !p.named.corrected())
	if p.Alone && changes.List == nil { // its own failures are run, however often that has been done before
		own.stage = &stage{runs: []*run{own}, head: own, foreign: p.named.foreign}
		p.named = own.stage
		if r.checkWhole() != nil {
			own.job.Unlinked = true
		}
		return p.downstream(ctx, p.named)
	}
	if err := p.readStage(ctx, p.named); err != nil {
		return nil, err
	}
	return p.downstream(ctx, p.named)
}

// replaceLinks returns what the named stage is to wait for.
func (p *planner) replaceLinks(ctx context.Context, stages []*stage, given []client.Dependency) ([]link, error) {
	head := p.named.head
	if len(given) == 0 {
		return head.after, nil
	}
	added, err := p.links(ctx, p.named, given)
	if err != nil {
		return nil, err
	}
	if len(added) < len(given) || slices.ContainsFunc(added, func(l link) bool { return l.run != nil && slices.Contains(stages, l.run.stage) }) {
		return nil, cli.Usagef("%s cannot wait for itself, or for a stage that depends on it: that would be a cycle", p.named.name())
	}
	kept := slices.DeleteFunc(slices.Clone(head.after), func(l link) bool {
		again := slices.ContainsFunc(added, func(a link) bool { return a.App == l.App || a.run != nil && l.run != nil && a.run.stage == l.run.stage })
		return again || l.Kind != status.AfterEach && !slices.Contains(head.job.InputsFrom, l.App)
	})
	return append(kept, added...), nil
}

func (p *planner) correctedRows(changes Changes) (map[int]client.Task, error) {
	if changes.List == nil {
		return nil, nil
	}
	head := p.named.head
	rows, err := changes.List(head.whole())
	if err != nil {
		return nil, err
	}
	corrected, err := correct(head.list(), rows)
	if err != nil {
		return nil, fmt.Errorf("the list of --each does not fit %s: %w", p.named.name(), err)
	}
	p.noteChanges(corrected)
	return corrected, nil
}

// noteChanges shows the first of them, since a spreadsheet may have rewritten dates or numbers that nobody touched.
func (p *planner) noteChanges(rows map[int]client.Task) {
	const maxShown = 10
	if len(rows) == 0 {
		p.note("no row differs from those of %s", p.named.name())
	}
	for _, index := range slices.Sorted(maps.Keys(rows))[:min(len(rows), maxShown)] {
		if line := tasklist.Line(rows[index].Line, rows[index].Args); p.named.head.has(index) {
			p.note("task %d changes from %.200q to %.200q", index, p.named.head.outcome(index).Line, line)
		} else {
			p.note("task %d is new: %.200q", index, line)
		}
	}
	if len(rows) > maxShown {
		p.note("and %d more rows have changed or are new", len(rows)-maxShown)
	}
}

// planStage adds a stage's step. If that has tasks it becomes the stage's head, so that later stages see them as run again.
func (p *planner) planStage(s *stage, after []link, corrected map[int]client.Task) error {
	head := s.head
	next := &run{before: head, stage: s, after: newestLinks(head, after)}
	step := &Step{Of: head.id, Name: s.name(), planned: next}
	if head.job.RerunOf != (ids.App{}) && head.finish == nil {
		step.UnderWay = head.job
	}
	rows := p.followedRows(next)
	maps.Copy(rows, corrected)
	indexes, err := p.indexesFor(next, rows)
	if err != nil {
		return err
	}
	tasks := p.choose(step, indexes, rows)
	if step.Job, err = head.job.Again(head.start, tasks); err != nil {
		return fmt.Errorf("%s: %w", step.Name, err)
	}
	p.Steps, next.job = append(p.Steps, step), step.Job
	if len(tasks) > 0 {
		s.head = next
	}
	return nil
}

// newestLinks has a stage wait for the newest run of each that it depends on.
func newestLinks(head *run, after []link) (links []link) {
	for _, l := range after {
		switch {
		case l.run != nil && slices.ContainsFunc(links, func(other link) bool { return other.run == l.run.stage.head }):
		case l.run != nil:
			links = append(links, link{l.Dependency, l.run.stage.head})
		case l.Kind == status.AfterEach || slices.Contains(head.job.InputsFrom, l.App) || !head.began() || !slices.Contains(head.start.Dependencies, l.Dependency):
			links = append(links, l)
		default: // it has been met, and the cluster may have forgotten that application since
		}
	}
	return links
}

func (r *run) began() bool {
	return slices.ContainsFunc(r.tasks, func(t client.Outcome) bool { return t.Start != nil })
}

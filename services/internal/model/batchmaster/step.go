package batchmaster

import (
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tries"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// An ask ends at this many tasks, or once their instances take this many bytes. A master of the first release may
	// have made asks that its checkpoint does not show, so with [MaxWindow] asks must end just where its asks did.
	askTasks = 256
	askBytes = 256 << 10

	// mostAsks keeps a long batch with a narrow window from using up the runs of ids that a cluster remembers.
	mostAsks = 100_000

	// A step takes no further ask or launch once it has this many bytes, or tasks.
	stepBytes = 256 << 10
	stepTasks = 2048

	// askOverhead is about what an ask takes in memory besides its launch and its instances.
	askOverhead = 1 << 10

	// checkedBytes bounds the work of [Check].
	checkedBytes = 16 << 20
)

// Source returns from 1 to limit tasks of a batch, from a place in its list on, each with its index.
// It is nil for a batch with no list.
type Source func(first, limit int) ([]*weftv1.Task, error)

// Step is a master's requests, which fit one command.
type Step struct {
	Finish *weftv1.FinishRequest // if this is set, nothing else is

	Asks     []*weftv1.Ask
	Launches []Launch
	Releases []ids.Container
	Skips    []*journalpb.TaskSkip

	// Checkpoint, unless it is nil, is to be committed with all the updates that were reviewed: together with the rest
	// of the step, or after it.
	Checkpoint []byte
}

// stepper fills one step.
type stepper struct {
	*Plan
	step         Step
	bytes, tasks int

	template *template
	source   Source
	piece    []*weftv1.Task
	pieceAt  int
}

// Step returns the next requests of a plan, and uses the plan up. What does not fit is in the plan of the next review.
// An error is the source's, or says what is wrong with the batch.
func (p *Plan) Step(source Source) (Step, error) {
	if p.Verdict != nil {
		return Step{Finish: p.Verdict}, nil
	}
	t, err := parseTemplate(p.batch)
	if err != nil {
		return Step{}, err
	}
	s := &stepper{Plan: p, template: t, source: source, step: Step{Releases: p.releases}}
	switch {
	case p.stoppers != nil:
		var task *weftv1.Task
		task, err = s.task(p.stoppers[0], 1)
		s.step.Finish = Failure("task %d failed, and --fail-fast stopped the rest", task.GetIndex())
	case p.askGang:
		ask := s.newAsk(p.gangAsk())
		ask.Count, ask.Gang, ask.TimeoutMs = p.batch.GetCount(), true, p.batch.GetLaunch().GetTimeoutMs()
		s.step.Asks = []*weftv1.Ask{ask}
	case p.idle != nil:
		err = s.launchMembers()
	case p.releases == nil:
		err = s.askAndCommit()
	}
	return s.step, err
}

func (s *stepper) full() bool { return s.bytes >= stepBytes || s.tasks >= stepTasks }

func (s *stepper) askAndCommit() (err error) {
	for _, try := range s.again {
		if s.full() { // with no commit, so the next review finds the rest
			return nil
		}
		if _, err := s.addAsk(try, 1, 1); err != nil {
			return err
		}
	}
	if err := s.follow(); err != nil {
		return err
	}
	for s.fill && !s.full() && s.waiting() < s.fullWindow() && s.nextAskSize() > 0 {
		before := s.bytes
		count, err := s.addAsk(tries.Try{Task: s.Asked}, s.nextAskSize(), min(max(s.wanted(), s.nextAskSize()), stepTasks))
		if err != nil {
			return err
		}
		s.Asked, s.TaskBytes = s.Asked+count, (s.bytes-before)/count
	}
	s.step.Checkpoint, err = json.Marshal(&s.checkpoint)
	return err
}

func (s *stepper) newAsk(id ids.Ask) *weftv1.Ask {
	return &weftv1.Ask{Id: int64(id), Resources: s.batch.GetResources(), Partition: s.batch.GetPartition(), Attributes: s.batch.GetAttributes()}
}

// addAsk asks for up to limit tasks from first on, and returns how many. A task with files has a launch, and so an ask, of its own.
// If the list has to be read, it reads up to ahead tasks.
func (s *stepper) addAsk(first tries.Try, limit, ahead int) (count int, _ error) {
	ask := s.newAsk(s.retries.Ask(first))
	if s.Near != nil {
		prefer(ask, *s.Near)
	}
	for size := 0; count < limit && size < askBytes; {
		task, own, err := s.expand(first.Task+count, ahead-count)
		if err != nil {
			return 0, err
		}
		if len(task.GetFiles()) > 0 && count > 0 {
			break
		} else if count == 0 {
			ask.Launch = s.launchFor(task, own)
		}
		ask.Instances, count, size = append(ask.Instances, own), count+1, size+proto.Size(own)
		if len(task.GetFiles()) > 0 {
			break
		}
	}
	ask.Count, ask.Replace = int32(count), s.restarts()
	s.step.Asks, s.bytes, s.tasks = append(s.step.Asks, ask), s.bytes+proto.Size(ask)+askOverhead, s.tasks+count
	return count, check.UnderTask(first.Task, check.Launch(ask.GetLaunch()))
}

// launchFor returns a launch that is whole for a task: it has a command, and outputs if the task has.
func (s *stepper) launchFor(task *weftv1.Task, own *weftv1.Instance) *weftv1.Launch {
	l := new(weftv1.Launch)
	proto.Merge(l, s.batch.GetLaunch())
	l.KeepStdout, l.Files = new(true), slices.Concat(l.GetFiles(), task.GetFiles())
	if len(s.batch.GetInputsFrom()) > 0 {
		l.Files = append(l.Files, &weftv1.File{Name: new(check.InputsFolder), Source: new(check.InputsSource)})
	}
	if len(l.GetCommand()) == 0 {
		l.Command = own.GetCommand()
	}
	if len(l.GetOutputs()) == 0 {
		l.Outputs = own.GetOutputs()
	}
	return l
}

// task returns the task at a place. If that has to be read, so are up to ahead-1 after it.
func (s *stepper) task(place, ahead int) (_ *weftv1.Task, err error) {
	if s.source == nil {
		return &weftv1.Task{Index: new(int32(place))}, nil
	}
	if place < s.pieceAt || place >= s.pieceAt+len(s.piece) {
		s.pieceAt = place
		if s.piece, err = s.source(place, ahead); err != nil {
			return nil, err
		}
	}
	return s.piece[place-s.pieceAt], nil
}

func (s *stepper) expand(place, ahead int) (*weftv1.Task, *weftv1.Instance, error) {
	task, err := s.task(place, ahead)
	if err != nil {
		return nil, nil, err
	}
	own, err := s.template.expand(task)
	return task, own, check.UnderTask(place, err)
}

// Check refuses a batch that has passed package check, if its template is wrong or makes a bad task. It looks at up
// to limit tasks, and at fewer if they are large. A later one that is bad fails the batch when its turn comes.
func Check(batch *weftv1.Batch, source Source, limit int) error {
	t, err := parseTemplate(batch)
	if err != nil {
		return err
	}
	limit = min(limit, int(batch.GetCount()))
	if source == nil {
		limit = min(limit, 1)
	}
	s := &stepper{Plan: &Plan{batch: batch}, template: t, source: source}
	for place := 0; place < limit && s.bytes < checkedBytes; place++ {
		task, own, err := s.expand(place, limit-place)
		if err != nil {
			return err
		}
		s.bytes += proto.Size(own)
		if len(task.GetFiles()) > 0 {
			l := s.launchFor(task, own)
			s.bytes += proto.Size(l)
			if err := check.Launch(l); err != nil {
				return check.UnderTask(place, err)
			}
		}
	}
	return nil
}

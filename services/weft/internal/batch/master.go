package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
)

const (
	// An ask ends at this many tasks, or once their instances take this many bytes. With one more instance
	// and the launch, it still fits a request.
	askTasks = 256
	askBytes = 256 << 10

	// windowAsks is how many asks' worth of tasks wait for room. Running tasks do not count, so it bounds
	// the scheduler's memory, and not how much of a cluster a job can use.
	windowAsks = 16
	// windowInputs takes its place where each task is an ask, so that a large cluster still fills quickly.
	windowInputs = 128

	// commitEvery spares most rounds a write. It costs a later attempt only the replay of so many updates.
	commitEvery = 256
)

// progress is the checkpoint.
type progress struct {
	Asked     int `json:"asked"` // tasks below this have had their first try asked for
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

func (p progress) settled() int { return p.Succeeded + p.Failed }

func (p progress) waiting() int { return p.Asked - p.Running - p.settled() }

// session is what the master needs of an [*am.Master].
type session interface {
	Ask(ctx context.Context, asks ...am.Ask) error
	Next(ctx context.Context) ([]am.Update, error)
	Commit(ctx context.Context, checkpoint []byte) error
	Launch(ctx context.Context, container ids.Container, spec launch.Spec) error
	Release(ctx context.Context, containers ...ids.Container) error
}

// resumed leaves out the asks that earlier attempts have made. One of those may have run another version of Weft, and
// the cluster refuses an ask that comes again with other content.
type resumed struct {
	session
	seen func(ids.Ask) bool
}

func (r resumed) Ask(ctx context.Context, asks ...am.Ask) error {
	return r.session.Ask(ctx, slices.DeleteFunc(slices.Clone(asks), func(ask am.Ask) bool { return r.seen(ask.ID) })...)
}

func commit[Checkpoint progress | round](ctx context.Context, s session, state Checkpoint) error {
	checkpoint, _ := json.Marshal(state) // integers cannot fail
	return s.Commit(ctx, checkpoint)
}

type permanentError struct{ error }

// isPermanent reports whether another attempt would meet the same error. It would meet any refusal of the
// job's asks, since it would send the same ones.
func isPermanent(err error) bool {
	if refusal, ok := errors.AsType[*apierr.Error](err); ok {
		return !refusal.Retry && refusal.Code != apierr.Stale && refusal.Code != apierr.Internal
	}
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// RunMaster is the master of the job whose file is in the current folder.
func RunMaster(ctx context.Context) error {
	session, err := am.Register(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	content, err := os.Open(jobFileName)
	if err != nil {
		return err
	}
	defer content.Close()

	p, err := runJob(ctx, resumed{session, session.Seen}, content, session.Checkpoint)
	switch {
	case isPermanent(err):
		if refusal, ok := errors.AsType[*apierr.Error](err); ok { // whose field is of a request that the user never saw
			err = errors.New("its tasks were refused: " + refusal.Message)
		}
		return session.Finish(ctx, status.Failed, err.Error())
	case err != nil:
		return err
	case p.Failed > 0:
		return session.Finish(ctx, status.Failed, fmt.Sprintf("%d of %d tasks failed", p.Failed, p.settled()))
	}
	return session.Finish(ctx, status.Succeeded, "")
}

type master struct {
	progress
	session session
	job     *jobFile
	window  int // how many tasks may wait
}

func runJob(ctx context.Context, s session, content io.ReaderAt, checkpoint []byte) (progress, error) {
	job, err := openJobFile(content)
	if err != nil {
		return progress{}, permanentError{err}
	}
	m := &master{session: s, job: job, window: 1}
	var r round
	if len(checkpoint) > 0 {
		if err := errors.Join(json.Unmarshal(checkpoint, &m.progress), json.Unmarshal(checkpoint, &r)); err != nil {
			return progress{}, permanentError{fmt.Errorf("read the checkpoint: %w", err)}
		}
	}
	if job.Gang && job.Tasks > 0 {
		return progress{}, runGang(ctx, s, job, r)
	}
	err = m.run(ctx)
	return m.progress, err
}

func (m *master) run(ctx context.Context) error {
	for uncommitted := 0; m.settled() < m.job.Tasks; {
		if err := m.fillWindow(ctx); err != nil {
			return err
		}
		if uncommitted >= commitEvery {
			if err := commit(ctx, m.session, m.progress); err != nil {
				return err
			}
			uncommitted = 0
		}
		updates, err := m.session.Next(ctx)
		if err != nil {
			return err
		}
		uncommitted += len(updates)
		if err := m.handle(ctx, updates); err != nil {
			return err
		}
	}
	return nil
}

// fillWindow keeps to MaxRunning by never having more tasks unsettled: a task has one container at a time,
// however it is retried or replaced. An attempt that replays knows of fewer settled tasks, and so asks for no more.
func (m *master) fillWindow(ctx context.Context) error {
	var asks []am.Ask
	for m.Asked < m.job.Tasks && m.waiting() < m.window {
		count := min(m.job.askLimit(), m.job.Tasks-m.Asked)
		if m.job.MaxRunning > 0 && m.Asked+count-m.settled() > m.job.MaxRunning {
			break
		}
		ask, err := m.ask(try{task: m.Asked}, count)
		if err != nil {
			return err
		}
		asks = append(asks, ask)
		m.Asked += ask.Count
		m.window = windowAsks * ask.Count
		if m.job.HasInputs {
			m.window = windowInputs
		}
	}
	return m.session.Ask(ctx, asks...)
}

func (m *master) handle(ctx context.Context, updates []am.Update) error {
	var retries []am.Ask
	for _, update := range updates {
		switch u := update.(type) {
		case am.Unplaceable:
			if err := m.job.unplaceable(u); err != nil {
				return err
			}
		case am.Granted:
			m.Running++
		case am.Completed:
			m.Running--
			switch t := m.job.tryOf(u.Ask, u.Index); {
			case u.Replaced: // the cluster's fault, so it uses up no retry
			case u.ExitStatus == status.ExitSuccess:
				m.Succeeded++
			case m.job.isLast(t, u.ExitStatus):
				m.Failed++
				if m.job.FailFast {
					index, _, err := m.job.task(t.task)
					return cmp.Or[error](err, permanentError{fmt.Errorf("task %d failed, and --fail-fast stopped the rest", index)})
				}
			default:
				retry, err := m.ask(try{t.task, t.number + 1}, 1)
				if err != nil {
					return err
				}
				retries = append(retries, retry)
			}
		}
	}
	return m.session.Ask(ctx, retries...)
}

// ask returns the ask for up to limit tasks from first on. It depends on nothing but the job and its
// arguments, so every attempt makes the same one.
func (m *master) ask(first try, limit int) (am.Ask, error) {
	spec, err := m.job.launch(first.task)
	if err != nil {
		return am.Ask{}, err
	}
	ask := m.job.ask(m.job.askID(first))
	ask.Launch, ask.Replace = spec, true
	for size := 0; ask.Count < limit && size < askBytes; ask.Count++ {
		own, err := m.job.instance(first.task + ask.Count)
		if err != nil {
			return am.Ask{}, err
		}
		ask.Instances = append(ask.Instances, own)
		size += proto.Size(own.Proto())
	}
	return ask, nil
}

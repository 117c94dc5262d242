package batch

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// MasterCommand is the argument with which a node starts the master of a batch that the first release submitted.
const MasterCommand = "batch-master"

// session is what that master needs of an [*am.Master].
type session interface {
	Seen(ask ids.Ask) bool
	Ask(ctx context.Context, asks ...am.Ask) error
	Next(ctx context.Context) ([]am.Update, error)
	Commit(ctx context.Context, checkpoint []byte) error
	Launch(ctx context.Context, container ids.Container, spec launch.Spec) error
	Release(ctx context.Context, containers ...ids.Container) error
}

// RunMaster is the master of the job whose file is in the current folder.
func RunMaster(ctx context.Context) error {
	s, err := am.Register(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	content, err := os.Open(jobFileName)
	if err != nil {
		return err
	}
	defer content.Close()
	verdict, err := runJob(ctx, s, content, s.Checkpoint)
	// Another attempt would meet any refusal of the job's asks, since it would send the same ones.
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && !refusal.Retry && refusal.Code != apierr.Stale && refusal.Code != apierr.Internal {
		verdict = batchmaster.Failure("its tasks were refused: %s", refusal.Message)
	} else if err != nil {
		return err
	}
	return s.Finish(ctx, status.Final(verdict.GetFinalStatus().String()), verdict.GetDiagnostics())
}

// master takes the steps of package batchmaster over a session. Its asks and its commit are separate requests, so
// a later attempt may come to the same asks again. Each depends on nothing but the job and its first task.
type master struct {
	session
	checkpoint []byte
	updates    []batchmaster.Update
	asked      map[ids.Ask]bool // since the last commit
	phases     map[ids.Container]state.Phase
}

func runJob(ctx context.Context, s session, content io.ReaderAt, checkpoint []byte) (*weftv1.FinishRequest, error) {
	file, b, err := openJobFile(content)
	if err != nil {
		return batchmaster.Failure("%v", err), nil
	}
	source := func(place, _ int) ([]*weftv1.Task, error) {
		task, err := file.task(place)
		return []*weftv1.Task{task.Proto()}, err
	}
	m := &master{session: s, checkpoint: checkpoint, asked: map[ids.Ask]bool{}, phases: map[ids.Container]state.Phase{}}
	for batch := b.Proto(); err == nil; {
		plan := batchmaster.Review(batch, batchmaster.View{
			Checkpoint: m.checkpoint, Updates: slices.Values(m.updates), Asked: m.hasAsked,
			Phase: func(id ids.Container) state.Phase { return m.phases[id] },
		}, batchmaster.MaxWindow)
		if plan.Idle() {
			err = m.listen(ctx)
			continue
		}
		var step batchmaster.Step
		if step, err = plan.Step(source); err != nil {
			return batchmaster.Failure("%v", err), nil
		} else if step.Finish != nil {
			return step.Finish, nil
		}
		err = m.send(ctx, step)
	}
	return nil, err
}

func (m *master) hasAsked(id ids.Ask) bool { return m.asked[id] || m.Seen(id) }

func (m *master) listen(ctx context.Context) error {
	updates, err := m.Next(ctx)
	for _, update := range updates {
		var heard batchmaster.Update
		switch u := update.(type) {
		case am.Granted:
			heard = batchmaster.Update{Kind: batchmaster.Granted, Container: u.ID, Ask: u.Ask, Index: u.Index, Node: u.Node}
		case am.Completed:
			heard = batchmaster.Update{
				Kind: batchmaster.Completed, Ask: u.Ask, Index: u.Index, Node: u.Node, Exit: u.ExitStatus, Replaced: u.Replaced, Text: u.Diagnostics,
			}
		case am.Unplaceable:
			heard = batchmaster.Update{Kind: batchmaster.Unplaceable, Text: u.Reason}
		case am.NodeChanged:
			heard = batchmaster.NodeUpdate(u.Node, u.State, u.Grace != nil)
		}
		m.updates = append(m.updates, heard)
	}
	return err
}

func (m *master) send(ctx context.Context, step batchmaster.Step) error {
	var asks []am.Ask
	for _, a := range step.Asks {
		if id := ids.Ask(a.GetId()); !m.hasAsked(id) { // the cluster would refuse one of the first release that came again with other content
			asks, m.asked[id] = append(asks, askFromProto(a)), true
		}
	}
	if err := errors.Join(m.Ask(ctx, asks...), m.Release(ctx, step.Releases...)); err != nil {
		return err
	}
	for _, id := range step.Releases {
		m.phases[id] = state.PhaseStopping
	}
	for _, l := range step.Launches {
		if err := m.Launch(ctx, l.Container, launch.FromProto(l.Launch)); err != nil {
			return err
		}
		m.phases[l.Container] = state.PhaseStarted
	}
	if step.Checkpoint == nil {
		return nil
	}
	m.checkpoint, m.updates = step.Checkpoint, nil
	clear(m.asked)
	clear(m.phases)
	return m.Commit(ctx, step.Checkpoint)
}

func askFromProto(a *weftv1.Ask) am.Ask {
	ask := am.Ask{
		ID: ids.Ask(a.GetId()), Count: int(a.GetCount()), Resources: resource.FromProto(a.GetResources()),
		Partition: a.GetPartition(), Attributes: a.GetAttributes(), Replace: a.GetReplace(), Gang: a.GetGang(),
	}
	if a.GetLaunch() != nil {
		ask.Launch = new(launch.FromProto(a.GetLaunch()))
	}
	for _, own := range a.GetInstances() {
		ask.Instances = append(ask.Instances, launch.InstanceFromProto(own))
	}
	return ask
}

package engine

import (
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/apierr"
)

func (e *Engine) applyQueues(c *journalpb.ApplyQueues) error {
	config := c.GetConfig()
	if !c.GetCaller().GetAdmin() {
		return apierr.New(apierr.Forbidden, "", "%s is not an admin of the cluster, and may not change its queues", c.GetCaller().GetUser())
	}
	if err := check.Queues(config); err != nil {
		return check.Under("config", err)
	}
	if proto.Equal(config, e.state.Config) {
		return nil
	}
	if c.GetVersion() != e.state.ConfigVersion {
		return changedMeanwhile("the queues")
	}
	if err := checkLeavesStay(e.state, "root", config.GetRoot()); err != nil {
		return err
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_QueuesApplied{QueuesApplied: &journalpb.QueuesApplied{Config: config}}})
	return nil
}

// changedMeanwhile refuses a command that was made before the last change to what it changes. It may be a late
// copy, which must not undo that. If it is not, its sender tries again.
func changedMeanwhile(what string) error {
	return &apierr.Error{Code: apierr.Conflict, Retry: true, Message: what + " changed while this request was on its way; send it again"}
}

// checkLeavesStay refuses to turn a busy leaf into a parent, or a busy parent into a leaf.
func checkLeavesStay(s *state.State, path string, spec *weftv1.QueueSpec) error {
	if q, leaf := s.Queue(path), len(spec.GetQueues()) == 0; q != nil && q.Apps > 0 && q.Leaf() != leaf {
		change := "have queues beneath it"
		if leaf {
			change = "become a leaf"
		}
		return apierr.New(apierr.Conflict, "config", "%s cannot %s while it has live applications (%d); move them, or wait for them to end", path, change, q.Apps)
	}
	for _, child := range spec.GetQueues() {
		if err := checkLeavesStay(s, path+"."+child.GetName(), child); err != nil {
			return err
		}
	}
	return nil
}

// changeableApp returns a live application that the caller may control.
func changeableApp(s *state.State, caller *journalpb.Caller, target *journalpb.Target) (*state.App, error) {
	app, err := controlledApp(s, caller, target)
	if err == nil && app.Verdict != nil {
		err = apierr.New(apierr.Conflict, "application_id", "%s has ended, or is ending", app.ID)
	}
	return app, err
}

func (e *Engine) setPriority(c *journalpb.SetPriority) error {
	if err := check.Priority(c.GetPriority()); err != nil {
		return err
	}
	app, err := changeableApp(e.state, c.GetCaller(), c.GetTarget())
	if err != nil {
		return err
	}
	byAdmin := isAdminPriority(e.state, c.GetCaller(), app.Queue, c.GetPriority())
	if app.Priority == c.GetPriority() && (app.AdminPriority || !byAdmin) {
		return nil
	}
	return e.changeApp(app, c.GetVersion(), &journalpb.AppChanged{Queue: app.Queue.Path, Priority: c.GetPriority(), AdminPriority: byAdmin})
}

func isAdminPriority(s *state.State, caller *journalpb.Caller, q *state.Queue, priority int32) bool {
	return priority > 0 && queues.Administers(s, caller, q)
}

func (e *Engine) move(c *journalpb.Move) error {
	if err := check.QueueName(c.GetQueue()); err != nil {
		return err
	}
	app, err := changeableApp(e.state, c.GetCaller(), c.GetTarget())
	if err != nil {
		return err
	}
	to, err := queues.Destination(e.state, c.GetCaller(), c.GetQueue())
	if err != nil || to == app.Queue {
		return err
	}
	if err := e.checkMove(app, to); err != nil {
		return err
	}
	// Only its admins may bring into a queue what it would not have given: a time limit, or a priority.
	admin := queues.Administers(e.state, c.GetCaller(), to)
	if err := checkTimeLimits(app, to); err != nil && !admin {
		return err
	}
	return e.changeApp(app, c.GetVersion(), &journalpb.AppChanged{Queue: to.Path, Priority: app.Priority, AdminPriority: app.AdminPriority && admin})
}

// checkMove refuses a move that would take a queue past a limit. Queues above both ends gain nothing.
func (e *Engine) checkMove(app *state.App, to *state.Queue) error {
	common := to
	for !app.Queue.Within(common) {
		common = common.Parent
	}
	if full := rules.AtMaxApps(to, common); full != nil && app.Admitted {
		return apierr.New(apierr.Limit, "queue", "%s already runs %d applications, which is its max_apps", full.Path, full.Admitted)
	}
	used := make([]state.Vector, len(e.index.Partitions))
	for c := range app.Containers.All() {
		used[c.Partition.Number] = used[c.Partition.Number].Plus(c.Guaranteed())
	}
	e.index.Refresh()
	for i, p := range e.index.Partitions {
		for q := p.Queues.Of(to); q.Queue != common; q = q.Parent {
			have, most, what := q.Usage().Used, q.Max, "its maximum"
			if !rules.Exceeds(have, used[i], most) {
				have, most, what = q.UsedBy(app.User, q.Partition), q.UserMax, "its limit for one user"
			}
			if rules.Exceeds(have, used[i], most) {
				return apierr.New(apierr.Limit, "queue", "the move would take %s past a limit: %s",
					q.Path, rules.DescribeExcess(e.state.Resources, have.Plus(used[i]), most, what))
			}
		}
	}
	return nil
}

// checkTimeLimits refuses a move that would bring containers under a max_timeout which they may outlast, since asks keep their limits.
func checkTimeLimits(app *state.App, to *state.Queue) error {
	longest, unlimited := batchTimeout(app), false // a batch may be between two asks
	for _, ask := range app.Asks {
		if !ask.Master() {
			longest, unlimited = max(longest, ask.TimeLimit), unlimited || ask.TimeLimit == 0
		}
	}
	for q := to; !app.Queue.Within(q); q = q.Parent {
		most := state.Millis(q.Spec.GetMaxTimeoutMs())
		if most == 0 || !unlimited && longest <= most {
			continue
		}
		limit := "a time limit of " + longest.String()
		if unlimited {
			limit = "no time limit"
		}
		return apierr.New(apierr.Limit, "queue", "%s has containers with %s, and the max_timeout of %s is %s; submit it there anew, or ask an admin of that queue to move it",
			app.ID, limit, q.Path, most)
	}
	return nil
}

func (e *Engine) changeApp(app *state.App, version uint64, change *journalpb.AppChanged) error {
	if version != app.Version {
		return changedMeanwhile("the application's queue or priority")
	}
	change.App = app.ID.Number
	e.emit(&journalpb.Event{Kind: &journalpb.Event_AppChanged{AppChanged: change}})
	return nil
}

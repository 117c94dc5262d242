package engine

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/quota"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func (e *Engine) allocate(c *journalpb.Allocate, outcome *journalpb.Outcome) error {
	if err := check.Allocate(c); err != nil {
		return err
	}
	app, err := e.state.RegisteredFor(attemptID(c.GetTarget()))
	if err != nil {
		return err
	}
	if err := checkHostedSerial(app, c); err != nil {
		return err
	}
	e.index.Refresh()
	asks, repeated, err := e.checkAsks(app, c)
	if err != nil {
		return err
	}
	if err := cmp.Or(e.state.RoomForAsks(app, c.GetAsks()), checkContainers(app, c)); err != nil {
		return err
	}
	if err := e.quota.Check(app.User, "", quota.AddedBytes(app, c, asks)); err != nil {
		return retryIfHosted(app, err)
	}
	commit, err := checkCommit(e.state, app, c)
	if err != nil {
		return err
	}

	outcome.RepeatedAsks = repeated
	for _, ask := range asks {
		added := e.emit(&journalpb.Event{Kind: &journalpb.Event_AskAdded{AskAdded: ask}}).Ask
		e.warnIfUnplaceable(added)
		e.dropKilled(added, killedEarlier, added.Try(0).Number == 0)
	}
	for _, id := range c.GetCancels() {
		e.cancel(app, ids.Ask(id))
	}
	for _, l := range c.GetLaunches() {
		if granted := app.Containers.Get(ids.ContainerNumber(l.GetContainer())); granted != nil && granted.Phase == state.PhaseGranted {
			e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerLaunched{ContainerLaunched: &journalpb.ContainerLaunched{
				App: app.ID.Number, Container: l.GetContainer(), Launch: l.GetLaunch(), Queued: mustQueue(granted.Node, granted.Opportunistic),
			}}})
		}
	}
	for _, number := range c.GetReleases() {
		if live := app.Containers.Get(ids.ContainerNumber(number)); live != nil && live.Doomed {
			e.stopContainer(live, preempted(live))
		} else if live != nil {
			e.stopContainer(live, ending{exit: status.ExitAborted, why: "released by its master"})
		}
	}
	for _, r := range c.GetResizes() {
		e.resize(app, r)
	}
	e.skipTasks(app, withoutKilled(app, c.GetSkips()))
	e.setBlacklist(app, c.GetBlacklist())
	if commit != nil {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_UpdatesCommitted{UpdatesCommitted: commit}})
	}
	return nil
}

func (e *Engine) cancel(app *state.App, id ids.Ask) {
	if ask := app.Asks[id]; ask != nil && !ask.Cancelled || !app.Seen.Has(id) {
		e.unreserveAsk(ask)
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AskCancelled{AskCancelled: &journalpb.AskCancelled{App: app.ID.Number, Ask: int64(id)}}})
	}
}

func (e *Engine) setBlacklist(app *state.App, list *weftv1.Blacklist) {
	repeated := list.GetSerial() == app.Blacklist.Serial && proto.Equal(list, app.Blacklist.Sent)
	if list == nil || list.GetSerial() < app.Blacklist.Serial || repeated {
		return
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_BlacklistSet{BlacklistSet: &journalpb.BlacklistSet{App: app.ID.Number, Blacklist: list}}})
	e.unreserveApp(app, func(r *state.Reservation) bool { return e.index.Filter.Refuses(r.Ask, r.Node) == rules.Blacklisted }, displaced)
}

// checkContainers lets through containers that have ended, since the master may not have heard yet.
func checkContainers(app *state.App, c *journalpb.Allocate) error {
	checkNumber := func(number int64) error {
		if number < 1 || ids.ContainerNumber(number) > app.LastContainer {
			return apierr.New(apierr.NotFound, "", "%s has no container number %d", app.ID, number)
		}
		if live := app.Containers.Get(ids.ContainerNumber(number)); live != nil && live.Ask.Master() {
			return apierr.New(apierr.Invalid, "", "%s is the container of a master", live.ID())
		}
		return nil
	}
	err := check.Each("launches", c.GetLaunches(), func(l *journalpb.LaunchContainer) error {
		return check.Under("container_id", checkNumber(l.GetContainer()))
	})
	if err != nil {
		return err
	}
	return check.Each("releases", c.GetReleases(), checkNumber)
}

// checkCommit returns the event for a commit, or nil if there is none that moves forward.
func checkCommit(s *state.State, app *state.App, c *journalpb.Allocate) (event *journalpb.UpdatesCommitted, err error) {
	if c.GetCommit() == nil {
		return event, nil
	}
	cursor, committed := state.CursorOf(c.GetCommit()), app.Updates.Committed.Count
	if _, _, err := s.After(app, "commit.cursor", cursor); err != nil {
		return nil, err
	}
	if cursor.Count > committed || cursor.Count == committed && c.Checkpoint != nil && c.GetSerial() >= app.Updates.Serial {
		event = &journalpb.UpdatesCommitted{App: app.ID.Number, Count: cursor.Count, Checkpoint: c.Checkpoint, Serial: c.GetSerial()}
	}
	return event, nil
}

// Package quota bounds what one user's requests may leave in the state. The limits of one application, times those on
// applications, come to far more memory than any service has.
package quota

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/askmap"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	maxUserBytes = 256 << 20

	// itemBytes is charged for each small thing that requests can pile up, however short its encoding.
	itemBytes = 64
)

// Quota counts what each user has in the state.
type Quota struct {
	users map[ids.User]*usage
	apps  map[*state.App]*appUsage // the live ones
}

type usage struct{ apps, bytes int }

// appUsage is one application's part of its user's usage.
type appUsage struct {
	user  *usage
	items int

	// Bytes, by what has them.
	asks      askmap.Map[int]
	launches  map[*state.Container]int
	blacklist int

	bytes int // of all of those, the items and the master's launch
}

// New counts what is in a state.
func New(s *state.State) *Quota {
	q := &Quota{map[ids.User]*usage{}, map[*state.App]*appUsage{}}
	for app := range s.Apps.All() {
		q.sync(app)
	}
	return q
}

// LiveApps returns how many applications of a user have not ended.
func (q *Quota) LiveApps(user ids.User) int { return q.of(user).apps }

// Audit returns the first way in which the counts differ from fresh ones of the same state.
func (q *Quota) Audit(fresh *Quota) error {
	for user, rebuilt := range fresh.users {
		if live := q.of(user); live != *rebuilt {
			return fmt.Errorf("the usage of %s is %+v, and rebuilt it is %+v", user, live, *rebuilt)
		}
	}
	if len(q.users) != len(fresh.users) {
		return fmt.Errorf("%d users have applications, and rebuilt %d have", len(q.users), len(fresh.users))
	}
	return nil
}

func (q *Quota) of(user ids.User) usage {
	if held := q.users[user]; held != nil {
		return *held
	}
	return usage{}
}

// Observe follows an event that has just been applied to the state.
func (q *Quota) Observe(event *journalpb.Event, change state.Change) {
	app := change.App
	switch event.GetKind().(type) {
	case *journalpb.Event_AppSubmitted, *journalpb.Event_BatchAdded, *journalpb.Event_DependenciesAdded, *journalpb.Event_AppEnding, *journalpb.Event_AppEnded:
		q.sync(app)
	case *journalpb.Event_AskAdded, *journalpb.Event_AskCancelled, *journalpb.Event_IndexesDropped:
		q.apps[app].syncAsk(change.Ask)
	case *journalpb.Event_ContainerLaunched:
		q.apps[app].syncLaunch(change.Container)
	case *journalpb.Event_ContainerEnded:
		q.apps[app].syncLaunch(change.Container)
		if change.Ask.Live == 0 {
			q.apps[app].syncAsk(change.Ask)
		}
	case *journalpb.Event_SuccessorReturned:
		q.apps[app].syncAsk(change.Ask)
	case *journalpb.Event_BlacklistSet:
		q.apps[app].syncBlacklist(app)
	}
	if a := q.apps[app]; a != nil {
		a.syncItems(app)
	}
}

// sync counts an application afresh.
func (q *Quota) sync(app *state.App) {
	if old := q.apps[app]; old != nil {
		delete(q.apps, app)
		old.user.bytes -= old.bytes
		old.user.apps--
		if old.user.apps == 0 {
			delete(q.users, app.User)
		}
	}
	if app.Ended() {
		return
	}
	if q.users[app.User] == nil {
		q.users[app.User] = new(usage)
	}
	a := &appUsage{user: q.users[app.User], launches: map[*state.Container]int{}}
	q.apps[app] = a
	a.user.apps++
	a.add(proto.Size(app.MasterLaunch) + proto.Size(app.Batch))
	for _, u := range app.Upstreams {
		a.add(len(u.Lineage) * itemBytes)
	}
	a.syncBlacklist(app)
	for _, ask := range app.Asks {
		a.syncAsk(ask)
	}
	for c := range app.Containers.All() {
		a.syncLaunch(c)
	}
	a.syncItems(app)
}

func (a *appUsage) add(bytes int) {
	a.bytes += bytes
	a.user.bytes += bytes
}

func (a *appUsage) syncBlacklist(app *state.App) {
	bytes := proto.Size(app.Blacklist.Sent)
	a.add(bytes - a.blacklist)
	a.blacklist = bytes
}

func (a *appUsage) syncItems(app *state.App) {
	items := len(app.Asks) + app.Seen.Len() + len(app.Updates.Uncommitted)
	a.add((items - a.items) * itemBytes)
	a.items = items
}

func (a *appUsage) syncAsk(ask *state.Ask) {
	switch {
	case ask == nil || ask.Master():
	case ask.App.Asks[ask.ID] != ask:
		a.add(-a.asks.Take(ask))
	case a.asks.Get(ask) == 0: // an ask never changes, and may be long
		if bytes := askBytes(ask.Hosts, ask.Launch, ask.Instances, ask.Placement); bytes > 0 {
			a.add(bytes)
			a.asks.Add(ask, bytes)
		}
	}
}

func (a *appUsage) syncLaunch(c *state.Container) {
	switch {
	case c.Launch == nil:
		a.add(-a.launches[c])
		delete(a.launches, c)
	case c.Ask.Launch == nil: // or else it shares its ask's
		bytes := proto.Size(c.Launch)
		a.add(bytes - a.launches[c])
		a.launches[c] = bytes
	}
}

func askBytes(hosts []string, launch *weftv1.Launch, instances []*weftv1.Instance, placement *journalpb.Placement) int {
	bytes := proto.Size(launch) + proto.Size(placement)
	for _, host := range hosts {
		bytes += len(host)
	}
	for _, instance := range instances {
		bytes += itemBytes + proto.Size(instance)
	}
	return bytes
}

// AddedBytes is the most that an allocate can add. Releases, commits and cancels of known asks add nothing,
// so a user who is at the limit can always get below it.
func AddedBytes(app *state.App, c *journalpb.Allocate, fresh []*journalpb.AskAdded) int {
	bytes := len(c.GetResizes()) * itemBytes // each may leave an update
	for _, a := range fresh {
		bytes += 2*itemBytes + askBytes(a.GetHosts(), a.GetLaunch(), a.GetInstances(), a.GetPlacement()) // its id may start a run
	}
	for _, id := range c.GetCancels() {
		if !app.Seen.Has(ids.Ask(id)) {
			bytes += itemBytes
		}
	}
	for _, l := range c.GetLaunches() {
		if granted := app.Containers.Get(ids.ContainerNumber(l.GetContainer())); granted != nil && granted.Phase == state.PhaseGranted {
			bytes += proto.Size(l.GetLaunch())
		}
	}
	if list := c.GetBlacklist(); list != nil {
		bytes += max(proto.Size(list)-proto.Size(app.Blacklist.Sent), 0)
	}
	return bytes
}

// Check refuses a request that would take a user past the limit.
func (q *Quota) Check(user ids.User, field string, added int) error {
	if held := q.of(user).bytes; added > 0 && held+added > maxUserBytes {
		return apierr.New(apierr.Limit, field, "the live applications of %s would hold %d bytes of batches, asks, launches, blacklists and uncommitted updates, "+
			"and the limit for one user is %d; ask in steps, send data as files, and commit updates", user, held+added, maxUserBytes)
	}
	return nil
}

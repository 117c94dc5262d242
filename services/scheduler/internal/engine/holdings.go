package engine

import (
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// The limits of one application, times those on applications, come to far more memory than any service has.
// So what a user's requests leave in the state is also bounded in all.
const (
	maxHeldBytes = 256 << 20

	// itemBytes is charged for each small thing that requests can pile up, however short its encoding.
	itemBytes = 64
)

// holdings indexes what each user has in the state.
type holdings struct {
	users map[ids.User]*holding
	apps  map[*state.App]*stake // the live ones
}

type holding struct{ apps, bytes int }

// stake is one application's part of its user's holding.
type stake struct {
	user  *holding
	items int
	specs map[any]int // bytes, by the ask, container, blacklist or application that has them
}

func (h *holdings) of(user ids.User) holding {
	if held := h.users[user]; held != nil {
		return *held
	}
	return holding{}
}

func (h *holdings) observe(event *journalpb.Event, change state.Change) {
	app := change.App
	switch event.GetKind().(type) {
	case *journalpb.Event_AppSubmitted, *journalpb.Event_AppEnding, *journalpb.Event_AppEnded:
		h.mirror(app)
	case *journalpb.Event_AskAdded, *journalpb.Event_AskCancelled:
		h.apps[app].mirrorAsk(change.Ask)
	case *journalpb.Event_ContainerLaunched:
		h.apps[app].mirrorLaunch(change.Container)
	case *journalpb.Event_ContainerEnded:
		h.apps[app].mirrorLaunch(change.Container)
		if change.Ask.Live == 0 {
			h.apps[app].mirrorAsk(change.Ask)
		}
	case *journalpb.Event_BlacklistSet:
		h.apps[app].set(&app.Blacklist, proto.Size(app.Blacklist.Sent))
	}
	if s := h.apps[app]; s != nil {
		s.mirrorItems(app)
	}
}

// mirror counts an application afresh.
func (h *holdings) mirror(app *state.App) {
	if old := h.apps[app]; old != nil {
		delete(h.apps, app)
		old.user.bytes -= old.items * itemBytes
		for _, bytes := range old.specs {
			old.user.bytes -= bytes
		}
		if old.user.apps--; old.user.apps == 0 {
			delete(h.users, app.User)
		}
	}
	if app.Ended() {
		return
	}
	if h.users[app.User] == nil {
		h.users[app.User] = new(holding)
	}
	s := &stake{user: h.users[app.User], specs: map[any]int{}}
	h.apps[app] = s
	s.user.apps++
	s.set(app, proto.Size(app.MasterLaunch))
	s.set(&app.Blacklist, proto.Size(app.Blacklist.Sent))
	for _, ask := range app.Asks {
		s.mirrorAsk(ask)
	}
	for c := range app.Containers.All() {
		s.mirrorLaunch(c)
	}
	s.mirrorItems(app)
}

func (s *stake) set(owner any, bytes int) {
	if s.user.bytes += bytes - s.specs[owner]; bytes == 0 {
		delete(s.specs, owner)
	} else {
		s.specs[owner] = bytes
	}
}

func (s *stake) mirrorItems(app *state.App) {
	items := len(app.Asks) + app.Seen.Len() + len(app.Updates.Uncommitted)
	s.user.bytes += (items - s.items) * itemBytes
	s.items = items
}

func (s *stake) mirrorAsk(ask *state.Ask) {
	switch {
	case ask == nil || ask.Master():
	case ask.App.Asks[ask.ID] != ask:
		s.set(ask, 0)
	case s.specs[ask] == 0: // an ask never changes, and may be long
		s.set(ask, askBytes(ask.Hosts, ask.Launch, ask.Instances, ask.Placement))
	}
}

func (s *stake) mirrorLaunch(c *state.Container) {
	if c.Launch == nil || c.Ask.Launch == nil { // or else it shares its ask's
		s.set(c, proto.Size(c.Launch))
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

// addedBytes is the most that an allocate can add. Releases, commits and cancels of known asks add nothing,
// so a user who is at the limit can always get below it.
func addedBytes(app *state.App, c *journalpb.Allocate, fresh []*journalpb.AskAdded) int {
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

func (h *holdings) vet(user ids.User, field string, added int) error {
	if held := h.of(user).bytes; added > 0 && held+added > maxHeldBytes {
		return apierr.New(apierr.Limit, field, "the live applications of %s would hold %d bytes of asks, launches, blacklists and uncommitted updates, "+
			"and the limit for one user is %d; ask in steps, send data as files, and commit updates", user, held+added, maxHeldBytes)
	}
	return nil
}

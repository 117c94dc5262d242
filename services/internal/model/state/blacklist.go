package state

import (
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Blacklist is where a master does not want containers.
type Blacklist struct {
	Sent   *weftv1.Blacklist
	Serial uint64 // of the latest attempt's last one

	hosts, racks map[string]bool
}

// Empty reports whether it bars nothing.
func (b *Blacklist) Empty() bool { return len(b.hosts)+len(b.racks) == 0 }

// Bars reports whether the node, or its rack, is on the list.
func (b *Blacklist) Bars(node *Node) bool { return b.hosts[string(node.Name)] || b.racks[node.Rack] }

// BarsRack reports whether a rack is on the list.
func (b *Blacklist) BarsRack(rack string) bool { return b.racks[rack] }

func (*State) setBlacklist(app *App, e *journalpb.BlacklistSet) (Change, error) {
	app.Blacklist = newBlacklist(e.GetBlacklist())
	return Change{}, nil
}

func newBlacklist(list *weftv1.Blacklist) Blacklist {
	set := func(names []string) map[string]bool {
		members := make(map[string]bool, len(names))
		for _, name := range names {
			members[name] = true
		}
		return members
	}
	return Blacklist{list, list.GetSerial(), set(list.GetHosts()), set(list.GetRacks())}
}

// Shunned is the nodes that an application keeps off for a time, because its launches failed there.
type Shunned struct {
	Nodes []*Node // none, while there is a time, if they have been found to fail anywhere
	Until time.Duration
}

// Event returns the event that gives an application these.
func (s Shunned) Event(app AppNumber) *journalpb.NodesShunned {
	return &journalpb.NodesShunned{App: int32(app), Nodes: convert(s.Nodes, nodeNumber), UntilNs: int64(s.Until)}
}

func (s *State) shunNodes(app *App, e *journalpb.NodesShunned) (Change, error) {
	app.Shunned = Shunned{Until: time.Duration(e.GetUntilNs())}
	for _, number := range e.GetNodes() {
		node, err := s.nodeByNumber(number)
		if err != nil {
			return Change{}, err
		}
		app.Shunned.Nodes = append(app.Shunned.Nodes, node)
	}
	return Change{}, nil
}

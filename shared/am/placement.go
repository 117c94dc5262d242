package am

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Constraint bounds how many containers with a tag are already where one is placed. Affinity is a Min of 1,
// and anti-affinity is a Max of 0.
type Constraint struct {
	Tag   string
	Scope Scope
	Min   int32  // for one of the ask's own tags, no more are needed than there are in all
	Max   *int32 // nil is any number

	// AnyApplication counts the containers of every application, and not just of this one.
	AnyApplication bool
}

// Scope is where a [Constraint] counts.
type Scope int32

// The scopes.
const (
	ScopeNode = Scope(weftv1.Constraint_NODE)
	ScopeRack = Scope(weftv1.Constraint_RACK)
)

func (c Constraint) proto() *weftv1.Constraint {
	return &weftv1.Constraint{Tag: c.Tag, Scope: weftv1.Constraint_Scope(c.Scope), Min: c.Min, Max: c.Max, AnyApplication: c.AnyApplication}
}

// Blacklist names where the application's containers, other than masters, are not to be placed.
type Blacklist struct {
	Hosts []ids.Node
	Racks []string
}

// SetBlacklist replaces the whole blacklist, for later attempts too. Live containers stay where they are.
func (m *Master) SetBlacklist(ctx context.Context, list Blacklist) error {
	return m.send(ctx, &weftv1.AllocateRequest{
		Blacklist: &weftv1.Blacklist{Hosts: names[string](list.Hosts), Racks: list.Racks, Serial: m.blacklists.Add(1)},
	})
}

func blacklistFromProto(p *weftv1.Blacklist) Blacklist {
	return Blacklist{Hosts: names[ids.Node](p.GetHosts()), Racks: p.GetRacks()}
}

// Headroom returns what the application could be granted now, by its limits and the free room. That room may
// be spread over many nodes. The empty partition is that of nodes with none.
func (m *Master) Headroom(ctx context.Context, partition string) (resource.Size, error) {
	var reply weftv1.AllocateReply
	if err := m.conn.Call(ctx, "allocate", &weftv1.AllocateRequest{ManualCommit: true, SkipUpdates: true}, &reply); err != nil {
		return resource.Size{}, err
	}
	if partition == "" {
		return resource.FromProto(reply.GetHeadroom()), nil
	}
	return resource.FromProto(reply.GetPartitionHeadroom()[partition]), nil
}

func names[To, From ~string](from []From) (to []To) {
	for _, name := range from {
		to = append(to, To(name))
	}
	return to
}

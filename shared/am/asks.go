package am

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxItems is how many asks, cancels or releases one request may carry.
	maxItems = 10_000

	// maxAskBytes leaves room in a request for its flags, and for the tag and length of every ask.
	maxAskBytes = rpc.MaxBody - 8*maxItems
)

// Ask is a request for containers of one size.
type Ask struct {
	ID        ids.Ask // 1 or more, and unique in the application's whole life
	Count     int     // how many containers, however many hosts are named
	Resources resource.Size
	Priority  int32      // the lowest goes first, and among equals the lowest id
	Hosts     []ids.Node // nodes to prefer
	Racks     []string   // racks to prefer, besides those of Hosts

	// LocalityWait is how long it waits for Hosts, and then for racks, before it takes any node.
	LocalityWait LocalityWait
	// Strict is empty, or [status.LocalityNode] to run only on Hosts, or [status.LocalityRack] only in its racks.
	Strict status.Locality

	// With a Launch, containers start as soon as they are granted. Without, see [Master.Launch].
	Launch *launch.Spec
	// Instances is empty, or has what sets each of the Count containers apart. It needs Launch.
	Instances []launch.Instance

	// Replace has a container that is lost, preempted or evicted granted again, under the same index.
	Replace bool

	Partition   string            // by default, that of nodes with none, or else a shared one
	Attributes  map[string]string // that a node must have
	Tags        []string          // that its containers carry, for constraints
	Constraints []Constraint      // that must hold where each container is placed

	// Timeout stops each container that has run for so long. By default it is that of Launch, or else the queue's.
	// An ask with a time limit may be backfilled ahead of a larger one.
	Timeout time.Duration

	// Gang has all Count containers granted at once, or none.
	Gang bool
	// Opportunistic containers run in spare room, outside the queue's share, and end first when it is needed.
	Opportunistic bool
}

// OpenAsk is an ask that still waits for containers.
type OpenAsk struct {
	ID        ids.Ask
	Count     int
	Pending   int // how many of Count are still to come
	Resources resource.Size
	Priority  int32
}

// Ask returns once the asks are stored. One whose id has been seen before changes nothing. Many asks go in
// several requests, so after an error the first ones may stand.
func (m *Master) Ask(ctx context.Context, asks ...Ask) error {
	var (
		batch []*weftv1.Ask
		bytes int
	)
	for _, ask := range asks {
		if ask.Count != int(int32(ask.Count)) {
			return apierr.New(apierr.Invalid, "count", "ask %d cannot be for %d containers", ask.ID, ask.Count)
		}
		sent := ask.proto()
		size := proto.Size(sent)
		if len(batch) == maxItems || len(batch) > 0 && bytes+size > maxAskBytes {
			if err := m.send(ctx, &weftv1.AllocateRequest{Asks: batch}); err != nil {
				return err
			}
			batch, bytes = nil, 0
		}
		batch, bytes = append(batch, sent), bytes+size
	}
	if len(batch) == 0 {
		return nil
	}
	return m.send(ctx, &weftv1.AllocateRequest{Asks: batch})
}

// Cancel stops further grants to asks. What they were granted stays granted.
func (m *Master) Cancel(ctx context.Context, asks ...ids.Ask) error {
	for batch := range slices.Chunk(asks, maxItems) {
		request := &weftv1.AllocateRequest{}
		for _, id := range batch {
			request.Cancels = append(request.Cancels, int64(id))
		}
		if err := m.send(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// Launch starts a container whose ask had no launch. One that was launched already, or has ended, is left
// as it is.
func (m *Master) Launch(ctx context.Context, container ids.Container, spec launch.Spec) error {
	return m.send(ctx, &weftv1.AllocateRequest{
		Launches: []*weftv1.ContainerLaunch{{ContainerId: container.String(), Launch: spec.Proto()}},
	})
}

// Release stops containers and gives them back. Each is [Completed] when its processes are gone.
func (m *Master) Release(ctx context.Context, containers ...ids.Container) error {
	for batch := range slices.Chunk(containers, maxItems) {
		request := &weftv1.AllocateRequest{}
		for _, id := range batch {
			request.Releases = append(request.Releases, id.String())
		}
		if err := m.send(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (a Ask) proto() *weftv1.Ask {
	p := &weftv1.Ask{
		Id: int64(a.ID), Count: int32(a.Count), Resources: a.Resources.Proto(), Priority: a.Priority,
		Launch: a.Launch.Proto(), Replace: a.Replace, Hosts: names[string](a.Hosts),
		Partition: a.Partition, Attributes: a.Attributes, Tags: a.Tags, Gang: a.Gang, Opportunistic: a.Opportunistic,
		Racks: a.Racks, LocalityWait: a.LocalityWait.proto(), Strict: strictProto(a.Strict),
		TimeoutMs: int64((a.Timeout + time.Millisecond - 1) / time.Millisecond), // rounded up, since 0 is none
	}
	for _, constraint := range a.Constraints {
		p.Constraints = append(p.Constraints, constraint.proto())
	}
	for _, instance := range a.Instances {
		p.Instances = append(p.Instances, instance.Proto())
	}
	return p
}

func openAskFromProto(p *weftv1.OpenAsk) OpenAsk {
	return OpenAsk{
		ID: ids.Ask(p.GetId()), Count: int(p.GetCount()), Pending: int(p.GetPending()),
		Resources: resource.FromProto(p.GetResources()), Priority: p.GetPriority(),
	}
}

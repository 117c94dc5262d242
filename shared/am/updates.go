package am

import (
	"context"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Container is room on a node, granted to one ask.
type Container struct {
	ID        ids.Container
	Ask       ids.Ask
	Index     int // which of the ask's containers it is, from 0
	Node      ids.Node
	Resources resource.Size
	Priority  int32
	Locality  status.Locality
	Launched  bool // whether it has been told what to run

	Version       int32 // 0 at the grant, and one more with each change
	Opportunistic bool
	Successor     bool // it was granted ahead of need, so its number may be below that of an earlier update
}

// Update is one of [Granted], [Completed], [Unplaceable], [Changed], [Refused], [Preempting], [Spared] and [NodeChanged].
// Later versions add more: ignore those you do not know.
type Update interface{ update() }

// Granted says that an ask got a container.
type Granted struct{ Container }

// Completed says that a container has ended.
type Completed struct {
	Container
	ExitStatus  status.Exit
	Diagnostics string // why it ended, if it did not simply exit
	Replaced    bool   // its ask will be granted another, with the same index
}

// Unplaceable says that the cluster could not hold an ask even when empty. It stays open, in case that changes.
type Unplaceable struct {
	Ask    ids.Ask
	Reason string
}

// Changed says that a container was resized, promoted or demoted.
type Changed struct{ Container }

// Refused says that a resize, a promotion or a demotion changed nothing.
type Refused struct {
	ID      ids.Container
	Version int32 // the container's present one, or -1 if it is not live
	Reason  status.Refusal
	Message string
}

// Preempting is the notice before a container is taken back. Releasing it sooner loses nothing.
type Preempting struct {
	Container
	Grace  time.Duration // how long it had left when the notice was given
	Reason string
}

// Spared takes back a [Preempting].
type Spared struct{ Container }

// NodeChanged says that a node on which the application has a container has another state, capacity or attributes.
type NodeChanged struct {
	Node       ids.Node
	State      status.Node
	Reason     string // why it takes no containers
	Capacity   resource.Size
	Attributes map[string]string
	Grace      *time.Duration // how long its containers had left, if it is drained with a timeout
}

func (NodeChanged) update() {}
func (Changed) update()     {}
func (Refused) update()     {}
func (Preempting) update()  {}
func (Spared) update()      {}
func (Granted) update()     {}
func (Completed) update()   {}
func (Unplaceable) update() {}

// Next waits until something has happened, and returns one or more updates, oldest first.
// It returns each update once, and loses none if it fails.
func (m *Master) Next(ctx context.Context) ([]Update, error) {
	select {
	case m.reading <- struct{}{}:
		defer func() { <-m.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var (
		poll    rpc.Poll
		updates []Update
	)
	cursor := m.returned()
	for len(updates) == 0 {
		var reply weftv1.AllocateReply
		request := &weftv1.AllocateRequest{Cursor: cursor, WaitMs: rpc.Millis(poll.Wait(false)), ManualCommit: true}
		err := m.conn.Call(ctx, "allocate", request, &reply)
		if err != nil {
			return nil, err
		}
		if updates, err = updatesFromProto(reply.GetUpdates()); err != nil {
			return nil, err
		}
		cursor = reply.GetCursor()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cursor = cursor
	return updates, nil
}

// Commit says that every update that Next has returned is dealt with, and stores with that the master's
// own state, of up to 64 KiB. It replaces the last checkpoint, even if Next has returned nothing since.
//
// Call it from the goroutine that calls Next, and often: grants pause at 100,000 uncommitted updates.
func (m *Master) Commit(ctx context.Context, checkpoint []byte) error {
	m.mu.Lock()
	m.commits++ // or a late copy of one commit could undo the next, if both are at one cursor
	commit := &weftv1.Commit{Cursor: m.cursor, Checkpoint: checkpoint, Serial: m.commits}
	m.mu.Unlock()
	return m.send(ctx, &weftv1.AllocateRequest{Commit: commit})
}

func (m *Master) returned() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cursor
}

func updatesFromProto(sent []*weftv1.Update) ([]Update, error) {
	updates := make([]Update, 0, len(sent))
	for _, p := range sent {
		update, err := updateFromProto(p)
		if err != nil {
			return nil, err
		}
		if update != nil {
			updates = append(updates, update)
		}
	}
	return updates, nil
}

// updateFromProto returns no update for a kind that a later version added.
func updateFromProto(p *weftv1.Update) (update Update, err error) {
	var c Container
	switch u := p.GetKind().(type) {
	case *weftv1.Update_Granted:
		c, err = containerFromProto(u.Granted)
		update = Granted{c}
	case *weftv1.Update_Completed:
		c, err = containerFromProto(u.Completed.GetContainer())
		update = Completed{c, status.Exit(u.Completed.GetExitStatus()), u.Completed.GetDiagnostics(), u.Completed.GetReplaced()}
	case *weftv1.Update_Unplaceable:
		update = Unplaceable{ids.Ask(u.Unplaceable.GetAskId()), u.Unplaceable.GetReason()}
	case *weftv1.Update_Changed:
		c, err = containerFromProto(u.Changed)
		update = Changed{c}
	case *weftv1.Update_Refused:
		c.ID, err = containerID(u.Refused.GetContainerId())
		update = Refused{c.ID, u.Refused.GetVersion(), status.Refusal(u.Refused.GetReason().String()), u.Refused.GetMessage()}
	case *weftv1.Update_Preempting:
		c, err = containerFromProto(u.Preempting.GetContainer())
		update = Preempting{c, time.Duration(u.Preempting.GetGraceMs()) * time.Millisecond, u.Preempting.GetReason()}
	case *weftv1.Update_Spared:
		c, err = containerFromProto(u.Spared)
		update = Spared{c}
	case *weftv1.Update_NodeChanged:
		n := u.NodeChanged
		changed := NodeChanged{ids.Node(n.GetNode()), status.Node(n.GetState().String()), n.GetReason(), resource.FromProto(n.GetCapacity()), n.GetAttributes(), nil}
		if n.GraceMs != nil {
			changed.Grace = new(time.Duration(n.GetGraceMs()) * time.Millisecond)
		}
		update = changed
	}
	return update, err
}

func containerID(text string) (ids.Container, error) {
	id, err := ids.ParseContainer(text)
	if err != nil {
		return id, apierr.New(apierr.Internal, "", "the cluster's reply cannot be read: %v", err)
	}
	return id, nil
}

func containerFromProto(p *weftv1.Container) (Container, error) {
	id, err := containerID(p.GetId())
	if err != nil {
		return Container{}, err
	}
	return Container{
		ID: id, Ask: ids.Ask(p.GetAskId()), Index: int(p.GetAskIndex()), Node: ids.Node(p.GetNode()),
		Resources: resource.FromProto(p.GetResources()), Priority: p.GetPriority(),
		Locality: status.Locality(p.GetLocality().String()), Launched: p.GetLaunched(),
		Version: p.GetVersion(), Opportunistic: p.GetOpportunistic(), Successor: p.GetSuccessor(),
	}, nil
}

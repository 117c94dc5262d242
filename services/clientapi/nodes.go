package clientapi

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) listNodes(ctx context.Context, _ ids.User, r *weftv1.ListNodesRequest) (proto.Message, error) {
	if r.GetWindows() {
		return s.listWindows(ctx)
	}
	first, err := pageNumber(r.GetPage())
	if err != nil {
		return nil, err
	}
	reply, bytes := new(weftv1.ListNodesReply), 0
	return reply, s.read(ctx, func(st *state.State) error {
		for _, node := range st.Nodes[min(int(first), len(st.Nodes)):] {
			if bytes >= fullPage {
				reply.More, reply.NextPage = true, strconv.Itoa(int(node.Number))
				break
			}
			report := nodeReport(st, node)
			reply.Nodes, bytes = append(reply.Nodes, report), bytes+proto.Size(report)
		}
		return nil
	})
}

func nodeReport(st *state.State, node *state.Node) *weftv1.Node {
	return &weftv1.Node{
		Name: string(node.Name), Host: node.Host, Rack: node.Rack, State: node.Status(), Containers: int32(len(node.Containers)),
		Capacity: st.Resources.Proto(node.Capacity), Used: st.Resources.Proto(node.Used),
		Partition: node.Partition.Name, Attributes: node.Attributes, Settings: node.Settings,
		Reserved: st.Resources.Proto(node.Reserved), Opportunistic: st.Resources.Proto(node.Opportunistic),
		Reason: reason(node), ClockSkewMs: node.ClockSkew.Milliseconds(), GraceMs: node.GraceMs(engineNow(st)), Version: node.WeftVersion,
		Window: windowOutline(st.WindowOn(node)), DrainedBy: string(node.DrainedBy), CoolingDown: node.Aside != "",
		ManagerState: node.State, LostContainers: node.LostContainers,
	}
}

// reason also says what a drain waits for, if that is not containers, and whether it ended because the node was lost.
func reason(node *state.Node) string {
	switch apps := node.FoldersOf; {
	case node.Drained() && node.State == weftv1.NodeState_LOST && node.LostContainers > 0:
		return fmt.Sprintf("%s; it was lost, with %d of its containers still running", node.Reason(), node.LostContainers)
	case !node.Drained() || len(apps) == 0:
		return node.Reason()
	case len(apps) == 1:
		return fmt.Sprintf("%s; it holds the data of %s, until that ends", node.Reason(), apps[0].ID)
	default:
		return fmt.Sprintf("%s; it holds the data of %s and %d more, until those end", node.Reason(), apps[0].ID, len(apps)-1)
	}
}

func (s *Service) showNode(ctx context.Context, _ ids.User, r *weftv1.ShowNodeRequest) (proto.Message, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	reply := new(weftv1.ShowNodeReply)
	return reply, s.emptied.Until(ctx, ids.Node(r.GetNode()), bus.Wait(r.GetWaitMs()), func() (bool, error) {
		err := s.journal.Read(func(st *state.State) error {
			node, err := st.KnownNode(r.GetNode())
			if err != nil {
				return err
			}
			reply.Node, reply.ContainerIds = nodeReport(st, node), nil
			for _, c := range node.Containers {
				reply.ContainerIds = append(reply.ContainerIds, c.ID().String())
			}
			return nil
		})
		slices.Sort(reply.GetContainerIds())
		return reply.GetNode().GetState() != weftv1.NodeState_DECOMMISSIONING, err
	})
}

func (s *Service) drainNode(ctx context.Context, user ids.User, r *weftv1.DrainNodeRequest) (proto.Message, error) {
	if err := check.DrainNode(r); err != nil {
		return nil, err
	}
	if r.GetWindow() != nil {
		return s.planWindow(ctx, user, r.GetWindow())
	}
	return nil, s.changeNode(ctx, user, r.GetNode(), &journalpb.ChangeNode{Kind: &journalpb.ChangeNode_Drain{Drain: r}})
}

func (s *Service) resumeNode(ctx context.Context, user ids.User, r *weftv1.ResumeNodeRequest) (proto.Message, error) {
	if r.GetWindow() != 0 {
		return nil, s.cancelWindow(ctx, user, r)
	}
	return nil, s.changeNode(ctx, user, r.GetNode(), &journalpb.ChangeNode{Kind: &journalpb.ChangeNode_Resume{Resume: r}})
}

func (s *Service) setNode(ctx context.Context, user ids.User, r *weftv1.SetNodeRequest) (proto.Message, error) {
	if err := check.NodeSettings(r.GetSettings()); err != nil {
		return nil, check.Under("settings", err)
	}
	return nil, s.changeNode(ctx, user, r.GetNode(), &journalpb.ChangeNode{Kind: &journalpb.ChangeNode_Set{Set: r}})
}

func (s *Service) changeNode(ctx context.Context, user ids.User, name string, change *journalpb.ChangeNode) error {
	err := s.read(ctx, func(st *state.State) error {
		node, err := st.KnownNode(name)
		if err == nil {
			change.Caller, change.Version = s.caller(user), node.Version
		}
		return err
	})
	if err == nil {
		_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ChangeNode{ChangeNode: change}})
	}
	return err
}

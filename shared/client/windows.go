package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// WindowPlan describes a maintenance window: a time in which some nodes are drained, and that no new work may run into.
type WindowPlan struct {
	Nodes  []ids.Node
	All    bool // in place of Nodes: every node, and any that joins later
	Start  time.Time
	Length time.Duration
	Reason string

	// Timeout ends the containers that are left this long after Start. With nil, only those that were let in ahead of it are ended.
	Timeout *time.Duration
	// AllowUnlimited lets containers with no time limit start until Start. By default they are held back.
	AllowUnlimited bool
}

// Window is a report on a maintenance window.
type Window struct {
	Number         int32     `json:"number"`
	All            bool      `json:"all"` // it is for every node
	Start          time.Time `json:"start"`
	End            time.Time `json:"end"`
	Reason         string    `json:"reason"`
	User           ids.User  `json:"user"`       // who planned it, or last moved it
	TimeoutMillis  *int64    `json:"timeout_ms"` // counted from Start
	AllowUnlimited bool      `json:"allow_unlimited"`
}

// WindowDetail is a report on a maintenance window, with its nodes and what may still be on them at its start.
type WindowDetail struct {
	Window
	Nodes           []ids.Node `json:"nodes"`            // empty if it is for all
	Overrunning     int        `json:"overrunning"`      // how many containers may run into it
	OverrunningApps []ids.App  `json:"overrunning_apps"` // the first 10 that have those
}

// Windows returns the maintenance windows that are not over, by their start.
func (c *Client) Windows(ctx context.Context) ([]WindowDetail, error) {
	var reply weftv1.ListNodesReply
	if err := c.conn.Call(ctx, "node-list", &weftv1.ListNodesRequest{Windows: true}, &reply); err != nil {
		return nil, err
	}
	if len(reply.GetNodes()) > 0 {
		return nil, tooOldForWindows()
	}
	windows := []WindowDetail{}
	for _, w := range reply.GetWindows() {
		detail, err := windowDetail(w)
		if err != nil {
			return nil, err
		}
		windows = append(windows, *detail)
	}
	return windows, nil
}

// PlanWindow adds a maintenance window, unless the same one is there already. It is for admins.
func (c *Client) PlanWindow(ctx context.Context, p WindowPlan) (*WindowDetail, error) {
	w := &weftv1.Window{All: p.All, Reason: p.Reason, AllowUnlimited: p.AllowUnlimited}
	for _, name := range p.Nodes {
		w.Nodes = append(w.Nodes, string(name))
	}
	if p.Timeout != nil {
		w.TimeoutMs = new(p.Timeout.Milliseconds())
	}
	return c.sendWindow(ctx, w, p.Start, p.Length)
}

// MoveWindow gives a maintenance window another start or length. One that is zero stays as it is. It is for admins.
func (c *Client) MoveWindow(ctx context.Context, number int32, start time.Time, length time.Duration) (*WindowDetail, error) {
	if err := checkWindowNumber(number); err != nil {
		return nil, err
	}
	return c.sendWindow(ctx, &weftv1.Window{Number: number}, start, length)
}

// CancelWindow drops a maintenance window, before or after its start. One that is over is left as it is. It is for admins.
func (c *Client) CancelWindow(ctx context.Context, number int32) error {
	if err := checkWindowNumber(number); err != nil {
		return err
	}
	var reply weftv1.Reply
	err := c.conn.Call(ctx, "node-resume", &weftv1.ResumeNodeRequest{Window: number}, &reply)
	if reply.GetError().GetField() == "node" {
		return tooOldForWindows()
	}
	return err
}

func checkWindowNumber(number int32) error {
	if number < 1 {
		return apierr.New(apierr.Invalid, "window", "must be 1 or more, not %d", number)
	}
	return nil
}

func (c *Client) sendWindow(ctx context.Context, w *weftv1.Window, start time.Time, length time.Duration) (*WindowDetail, error) {
	w.LengthMs = limitMillis(length)
	if !start.IsZero() {
		w.Start = timestamppb.New(start)
	}
	var reply weftv1.DrainNodeReply
	err := c.conn.Call(ctx, "node-drain", &weftv1.DrainNodeRequest{Window: w}, &reply)
	switch {
	case reply.GetError().GetField() == "node":
		return nil, tooOldForWindows()
	case err != nil:
		return nil, err
	}
	return windowDetail(reply.GetWindow())
}

// tooOldForWindows is for a service that has passed over the window in a request, and so has seen one about no node.
func tooOldForWindows() error {
	return apierr.New(apierr.Conflict, "window", "the cluster is too old for maintenance windows; upgrade it")
}

func windowFromProto(w *weftv1.Window) Window {
	start := rpc.Time(w.GetStart())
	window := Window{
		Number: w.GetNumber(), All: w.GetAll(), Start: start, End: start.Add(time.Duration(w.GetLengthMs()) * time.Millisecond),
		Reason: w.GetReason(), User: ids.User(w.GetUser()), AllowUnlimited: w.GetAllowUnlimited(),
	}
	if w != nil {
		window.TimeoutMillis = w.TimeoutMs
	}
	return window
}

func windowDetail(w *weftv1.Window) (*WindowDetail, error) {
	detail := &WindowDetail{windowFromProto(w), []ids.Node{}, int(w.GetOverrunning()), []ids.App{}}
	for _, name := range w.GetNodes() {
		detail.Nodes = append(detail.Nodes, ids.Node(name))
	}
	for _, text := range w.GetOverrunningApplicationIds() {
		id, err := ids.ParseApp(text)
		if err != nil {
			return nil, badReply(err)
		}
		detail.OverrunningApps = append(detail.OverrunningApps, id)
	}
	return detail, nil
}

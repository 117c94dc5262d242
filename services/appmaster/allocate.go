package appmaster

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// fullPage is the size in bytes at which a reply takes no further item.
const fullPage = 512 << 10

func (s *Service) allocate(ctx context.Context, id ids.Attempt, r *weftv1.AllocateRequest) (proto.Message, error) {
	s.live.Heard(id)
	command, err := commandOf(id, r)
	if err != nil {
		return nil, err
	}
	var cursor state.Cursor
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		app, err := st.RegisteredFor(id)
		if err != nil {
			return err
		}
		if err := st.RoomForAsks(app, r.GetAsks()); err != nil { // here too, since the scheduler's refusals take room
			return err
		}
		if cursor, err = startOf(st, app, r.GetCursor()); err != nil {
			return err
		}
		if r.GetCommit() == nil && !r.GetManualCommit() && cursor.Count > app.Updates.Committed.Count {
			command.Commit = cursor.Proto()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	reply := &weftv1.AllocateReply{Cursor: formatCursor(cursor)}
	if size := proto.Size(command); size > proto.Size(&journalpb.Allocate{Target: command.GetTarget()}) { // a plain poll writes nothing
		err := s.throttle.do(ctx, id, size, func() error {
			outcome, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: command}})
			reply.RepeatedAsks = outcome.GetRepeatedAsks()
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if !r.GetSkipUpdates() {
		wait := min(bus.Wait(r.GetWaitMs()), s.config.Timeouts.MasterExpiry/2)
		err = s.changed.Until(ctx, id.App, wait, func() (bool, error) {
			err := s.journal.Read(func(st *state.State) error { return readUpdates(st, id, cursor, reply) })
			return len(reply.GetUpdates()) > 0, err
		})
	}
	if err != nil {
		return nil, err
	}
	return reply, s.journal.Read(func(st *state.State) error { return headroom(st, id, reply) })
}

func commandOf(id ids.Attempt, r *weftv1.AllocateRequest) (*journalpb.Allocate, error) {
	c := &journalpb.Allocate{Target: journal.Target(id), Asks: r.GetAsks(), Cancels: r.GetCancels(), Blacklist: r.GetBlacklist()}
	number := func(text string) (int64, error) {
		container, err := check.ID("", text, ids.ParseContainer)
		if err == nil && container.App() != id.App {
			err = apierr.New(apierr.Forbidden, "", "%s does not belong to %s", container, id.App)
		}
		return int64(container.Number), err
	}
	err := check.Each("launches", r.GetLaunches(), func(l *weftv1.ContainerLaunch) error {
		n, err := number(l.GetContainerId())
		c.Launches = append(c.Launches, &journalpb.LaunchContainer{Container: n, Launch: l.GetLaunch()})
		return check.Under("container_id", err)
	})
	if err != nil {
		return nil, err
	}
	err = check.Each("releases", r.GetReleases(), func(text string) error {
		n, err := number(text)
		c.Releases = append(c.Releases, n)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = check.Each("resizes", r.GetResizes(), func(resize *weftv1.Resize) error {
		n, err := number(resize.GetContainerId())
		c.Resizes = append(c.Resizes, &journalpb.ResizeContainer{Container: n, Request: resize})
		return check.Under("container_id", err)
	})
	if err != nil {
		return nil, err
	}
	if commit := r.GetCommit(); commit != nil {
		cursor, err := parseCursor("commit.cursor", commit.GetCursor())
		if err != nil {
			return nil, err
		}
		c.Commit, c.Serial, c.Checkpoint = cursor.Proto(), commit.GetSerial(), append([]byte{}, commit.GetCheckpoint()...)
	}
	return c, check.Allocate(c)
}

// startOf returns the cursor after which a request reads.
func startOf(st *state.State, app *state.App, text string) (cursor state.Cursor, err error) {
	if text == "" {
		return st.Committed(app), nil
	}
	if cursor, err = parseCursor("cursor", text); err == nil {
		cursor, _, err = st.After(app, "cursor", cursor)
	}
	return cursor, err
}

func readUpdates(st *state.State, id ids.Attempt, cursor state.Cursor, reply *weftv1.AllocateReply) error {
	app, err := st.ActingFor(id)
	if err != nil {
		return err
	}
	cursor, updates, err := st.After(app, "cursor", cursor)
	if err != nil {
		return err
	}
	bytes := 0
	for _, u := range updates {
		reply.More = bytes >= fullPage
		if reply.GetMore() {
			break
		}
		update := u.Proto(st.Resources)
		reply.Updates, cursor = append(reply.Updates, update), st.Next(cursor, u)
		bytes += proto.Size(update)
	}
	reply.Cursor = formatCursor(cursor)
	return nil
}

// headroom fills in what the application could be granted now.
func headroom(st *state.State, id ids.Attempt, reply *weftv1.AllocateReply) error {
	app, err := st.AppOf("", id)
	if err != nil {
		return err
	}
	reply.Headroom, reply.PartitionHeadroom = st.Resources.Proto(queues.Headroom(st, app, st.Partitions[0])), map[string]*weftv1.Resources{}
	for _, p := range st.Partitions[1:] {
		reply.PartitionHeadroom[p.Name] = st.Resources.Proto(queues.Headroom(st, app, p))
	}
	return nil
}

func formatCursor(c state.Cursor) string { return fmt.Sprintf("%d.%d.%d", c.Epoch, c.Term, c.Count) }

func parseCursor(field, text string) (c state.Cursor, err error) {
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &c.Epoch, &c.Term, &c.Count); err != nil || formatCursor(c) != text {
		return c, apierr.New(apierr.Invalid, field, "%.80q is not a cursor; use one from a reply", text)
	}
	return c, nil
}

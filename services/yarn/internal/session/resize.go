package session

import (
	"context"
	"slices"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/wire"
)

func (s *Session) resize(ctx context.Context, updates []*hadooppb.UpdateRequest) error {
	for batch := range slices.Chunk(updates, batchItems) {
		var request weftv1.AllocateRequest
		for _, u := range batch {
			resize := &weftv1.Resize{ContainerId: wire.Container(u.GetId()).String(), Version: u.GetVersion()}
			if kind := u.GetType(); kind == hadooppb.UpdateType_PROMOTE || kind == hadooppb.UpdateType_DEMOTE {
				resize.Opportunistic = new(kind == hadooppb.UpdateType_DEMOTE)
			} else {
				resize.Resources = wire.Size(u.GetSize()).Proto()
			}
			request.Resizes = append(request.Resizes, resize)
		}
		if err := s.change(ctx, &request); err != nil {
			return err
		}
		for i, u := range batch {
			s.resizes[request.GetResizes()[i].GetContainerId()] = u
		}
	}
	return nil
}

// resized may be about a request to an earlier session. A master sends those again when it registers, so its kind is known.
func (s *Session) resized(c *weftv1.Container) {
	if s.shows(c) {
		s.next.Changed = append(s.next.Changed, &hadooppb.AllocateReply_Change{Type: s.resizes[c.GetId()].GetType().Enum(), Container: s.container(c)})
	}
}

func (s *Session) notResized(r *weftv1.ResizeRefusal) {
	if request := s.resizes[r.GetContainerId()]; request != nil {
		s.next.Refused = append(s.next.Refused, &hadooppb.AllocateReply_Refusal{Reason: new(r.GetReason().String()), Request: request, Version: new(r.GetVersion())})
	}
	if r.GetVersion() < 0 { // then no completion is to come
		delete(s.resizes, r.GetContainerId())
	}
}

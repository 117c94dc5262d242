package clientapi

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// archiveLook is how often history is looked at while some application's archive is unfinished.
	archiveLook = 200 * time.Millisecond

	// Each copy costs a piece, so one is made only this often, or when history has moved on by this share of
	// what it holds, or the application has ended.
	archiveEvery   = 30 * time.Second
	archiveDivisor = 8
)

// archived is when an application's history was last copied, and where history then ended.
type archived struct {
	at  time.Time
	end uint64
}

// archiveHistory copies the history of applications that keep files, before retention can drop it.
func (s *Service) archiveHistory(ctx context.Context) {
	var last map[ids.App]archived
	var warned time.Time
	for s.store.AwaitUnarchived(ctx) == nil && retry.Pause(ctx, archiveLook) == nil {
		var err error
		if last, err = s.archiveDue(ctx, last); err != nil && ctx.Err() == nil && time.Since(warned) > time.Minute {
			s.log.Warn("could not keep an application's history beside its files; trying again", zap.Error(err))
			warned = time.Now()
		}
	}
}

func (s *Service) archiveDue(ctx context.Context, last map[ids.App]archived) (map[ids.App]archived, error) {
	apps := s.store.Unarchived()
	if len(apps) == 0 {
		return nil, nil
	}
	held, err := s.historyHeld(ctx)
	if err != nil {
		return last, err
	}
	next := map[ids.App]archived{}
	for _, id := range apps {
		was, seen := last[id]
		due := !seen || held.LastSeq > was.end && (held.LastSeq-was.end > held.Msgs/archiveDivisor && !s.waits(id) ||
			time.Since(was.at) > min(archiveEvery, s.config.Storage.HistoryAge/archiveDivisor) || s.hasEnded(id))
		if due && err == nil {
			if err = s.store.Archive(ctx, id); err == nil {
				was, seen = archived{time.Now(), held.LastSeq}, true
			}
		}
		if seen {
			next[id] = was
		}
	}
	return next, err
}

func (s *Service) historyHeld(ctx context.Context) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	history, err := streams.Current(ctx, s.core.JS, streams.History)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return history.CachedInfo().State, nil
}

func (s *Service) hasEnded(id ids.App) (ended bool) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		app, err := st.App("", id)
		ended = err == nil && app.Ended()
		return nil
	})
	return ended
}

// waits reports whether an application has yet to begin. It makes no records meanwhile, and a long chain has many such.
func (s *Service) waits(id ids.App) (waits bool) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		app := st.Live(id)
		waits = app != nil && app.Waits()
		return nil
	})
	return waits
}

// readArchive answers as history would have, had it dropped nothing. Like history, it is open to every user.
func (s *Service) readArchive(ctx context.Context, _ ids.User, r *weftv1.ReadHistoryRequest) (proto.Message, error) {
	app, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	if err != nil {
		return nil, err
	} else if len(r.GetKinds()) > 0 || r.GetSince() != nil {
		return nil, apierr.New(apierr.Invalid, "", "kept history is read whole, from its start or a cursor; leave out kinds and since")
	}
	var after uint64
	if r.GetCursor() != "" {
		if after, err = check.ID("cursor", r.GetCursor(), streams.HistorySequence); err != nil {
			return nil, err
		}
		// Only history can tell whether a cursor is from before a restore, and only while it has that record.
		if held, err := s.historyHeld(ctx); err != nil {
			return nil, streams.Unavailable(err)
		} else if after+1 >= held.FirstSeq {
			return nil, apierr.New(apierr.Stale, "cursor", "history has dropped nothing after it; read on with history-read")
		}
	}
	reply := &weftv1.ReadHistoryReply{Cursor: r.GetCursor()}
	for over := time.Now().Add(bus.Wait(r.GetWaitMs())); ; {
		if reply.Records, reply.More, err = s.store.ReadArchive(ctx, app, after); err != nil {
			return nil, err
		} else if n := len(reply.GetRecords()); n > 0 {
			reply.Cursor = reply.GetRecords()[n-1].GetCursor()
			return reply, nil
		} else if time.Until(over) <= 0 {
			return reply, nil
		}
		if err := retry.Pause(ctx, min(archiveLook, time.Until(over))); err != nil {
			return nil, err
		}
	}
}

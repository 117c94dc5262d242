package clientapi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// The tables that were used longest ago are dropped to keep to this many tasks, of about 50 bytes each. Each counts as at
	// least leastTasks.
	cachedTasks = 8 * check.MaxStageTasks
	leastTasks  = 1000

	// History is a write behind the journal, so it is looked at again after the first of these, and then less and less often.
	firstHistoryPause = time.Millisecond
	lastHistoryPause  = 100 * time.Millisecond
	historyPatience   = 3 * time.Second
)

// tables holds how the tasks of batches in pipelines have ended. It is only a cache of their lists and their history.
type tables struct {
	mu      sync.Mutex // guards the rest, and what the tables hold
	entries map[ids.App]*tableEntry
	tasks   int
	uses    uint64
}

type tableEntry struct {
	*pipeline.Table
	used uint64

	reading chan struct{} // guards after; a channel, so that a wait for it can be given up
	after   uint64        // the sequence in history of the last record that the table has
}

// look calls read while no table changes.
func (c *tables) look(read func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read()
}

func (c *tables) clear() { c.look(func() { c.entries, c.tasks = nil, 0 }) }

func (c *tables) get(id ids.App) *tableEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[id]
	if e != nil {
		c.uses++
		e.used = c.uses
	}
	return e
}

// put returns the entry of another caller who was quicker, if there is one.
func (c *tables) put(t *pipeline.Table) *tableEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[ids.App]*tableEntry{}
	} else if e := c.entries[t.App]; e != nil {
		return e
	}
	for c.tasks += max(t.Count, leastTasks); c.tasks > cachedTasks && len(c.entries) > 0; {
		var oldest *tableEntry
		for _, e := range c.entries {
			if oldest == nil || e.used < oldest.used {
				oldest = e
			}
		}
		c.tasks -= max(oldest.Count, leastTasks)
		delete(c.entries, oldest.App)
	}
	c.uses++
	c.entries[t.App] = &tableEntry{Table: t, used: c.uses, reading: make(chan struct{}, 1)}
	return c.entries[t.App]
}

// batchOf returns a batch that is live or kept, and its user.
func (s *Service) batchOf(ctx context.Context, id ids.App) (batch *journalpb.BatchAdded, owner ids.User, _ error) {
	var other bool
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		if app, err := st.App("", id); err == nil {
			batch, owner, other = app.Batch, app.User, !app.Hosted
		}
		return nil
	})
	if batch == nil && !other {
		kept, err := s.store.Kept(ctx, id)
		if err != nil {
			return nil, "", err
		} else if kept == nil {
			return nil, "", pipeline.NotKept(id)
		}
		batch, owner = kept.GetBatch(), ids.User(kept.GetUser())
	}
	if batch == nil {
		return nil, "", apierr.New(apierr.Invalid, "", "%s is not a batch, so it has no tasks or results", id)
	}
	return batch, owner, nil
}

// table returns that of a batch. It may lack any number of records.
func (s *Service) table(ctx context.Context, id ids.App) (*tableEntry, error) {
	if e := s.tables.get(id); e != nil {
		return e, nil
	}
	batch, owner, err := s.batchOf(ctx, id)
	if err != nil {
		return nil, err
	} else if count := batch.GetBatch().GetCount(); count > check.MaxStageTasks {
		return nil, apierr.New(apierr.Limit, "", "%s has %d tasks, and the limit for a batch whose tasks or results a later stage uses is %d", id, count, check.MaxStageTasks)
	}
	list, err := listOf(batch.GetBatch(), s.tasksOf(ctx, owner, batch))
	if err != nil {
		return nil, err
	}
	return s.tables.put(pipeline.NewTable(id, owner, batch.GetBatch(), list)), nil
}

func listOf(batch *weftv1.Batch, source batchmaster.Source) (pipeline.List, error) {
	list := pipeline.List{Count: int(batch.GetCount())}
	for source != nil && len(list.Indexes) < list.Count {
		tasks, err := source(len(list.Indexes), pageTasks)
		if err != nil {
			return list, err
		}
		for _, task := range tasks {
			list.Indexes = append(list.Indexes, task.GetIndex())
		}
	}
	if n := len(list.Indexes); n > 0 && int(list.Indexes[n-1]) == n-1 { // they rise, so each is its place
		list.Indexes = nil
	}
	return list, nil
}

// stage returns the tables of a lineage. Unless enough is nil, it reads history until that holds for each.
func (s *Service) stage(ctx context.Context, lineage []ids.App, enough func(member int, t *pipeline.Table) bool) (stage pipeline.Stage, _ error) {
	for member, id := range lineage {
		e, err := s.table(ctx, id)
		if err == nil && enough != nil {
			err = s.catchUp(ctx, e, func() bool { return enough(member, e.Table) })
		}
		if err != nil {
			return nil, err
		}
		stage = append(stage, e.Table)
	}
	return stage, nil
}

func complete(_ int, t *pipeline.Table) bool { return t.Complete() }

// catchUp reads history into a table until it has enough, which the journal must already have.
func (s *Service) catchUp(ctx context.Context, e *tableEntry, enough func() bool) error {
	done := func() (done bool) {
		s.tables.look(func() { done = e.Finished() || enough() })
		return done
	}
	if done() {
		return nil
	}
	select {
	case e.reading <- struct{}{}:
		defer func() { <-e.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for pause, progressed := firstHistoryPause, time.Now(); !done(); {
		before := e.after
		if err := s.readRecords(ctx, e); err != nil {
			return err
		} else if e.after > before {
			progressed = time.Now()
			continue
		}
		if time.Since(progressed) > historyPatience {
			return apierr.New(apierr.Unavailable, "", "history has yet to record how the tasks of %s ended; check that historywriter runs", e.App)
		}
		if err := retry.Pause(ctx, pause); err != nil {
			return err
		}
		pause = min(pause+pause/2, lastHistoryPause)
	}
	return nil
}

// readRecords adds a page to a table.
func (s *Service) readRecords(ctx context.Context, e *tableEntry) error {
	records, err := s.recordsAfter(ctx, e.App, e.after)
	if err != nil {
		return err
	}
	s.tables.look(func() {
		for _, r := range records {
			if err = e.Add(r); err != nil {
				return
			}
			e.after, _ = streams.HistorySequence(r.GetCursor()) // it was made from one
		}
	})
	return err
}

// recordsAfter returns a page of a batch's records: from history or, if that may have dropped some of them, from the batch's archive.
func (s *Service) recordsAfter(ctx context.Context, id ids.App, after uint64) ([]*weftv1.HistoryRecord, error) {
	records, err := s.historyPage(ctx, id.String()+".>", after)
	if err != nil || slices.ContainsFunc(records, func(r *weftv1.HistoryRecord) bool { return r.GetApplicationStart() != nil }) {
		return records, err
	}
	held, err := s.historyHeld(ctx)
	if err != nil {
		return nil, streams.Unavailable(err)
	} else if held.FirstSeq > after+1 {
		records, _, err = s.store.ReadArchive(ctx, id, after)
	}
	if errors.Is(err, apierr.NotFound) {
		return nil, pipeline.NotKept(id)
	}
	return records, err
}

func (s *Service) historyPage(ctx context.Context, subject string, after uint64) ([]*weftv1.HistoryRecord, error) {
	messages, _, err := streams.Page(ctx, s.core.JS, streams.History, streams.HistoryPrefix+subject, after)
	records := make([]*weftv1.HistoryRecord, len(messages))
	for i := 0; i < len(messages) && err == nil; i++ {
		records[i], err = streams.HistoryRecord(messages[i])
	}
	return records, err
}

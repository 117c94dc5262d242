package clientapi

import (
	"context"
	"errors"
	"sync"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/model/taskboard"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// The boards that were used longest ago are dropped to keep to these.
	cachedBoards     = 256
	cachedBoardBytes = 192 << 20

	// A request starts no further read after boardTime, and answers with what it has. The next one reads on.
	boardTime = time.Second

	// boardPatience is how long a request waits for history to record what the journal has.
	boardPatience = 250 * time.Millisecond
)

// boards holds the tasks of the batches that users have looked at lately. It is only a cache of their history.
type boards struct {
	mu      sync.Mutex // guards entries, and each one's used and bytes
	entries map[ids.App]*boardEntry
}

type boardEntry struct {
	id    ids.App
	owner ids.User
	batch *journalpb.BatchAdded

	used  time.Time
	bytes int

	held     chan struct{} // guards the rest; a channel, so that a wait for it can be given up
	board    *taskboard.Board
	after    uint64 // the sequence in history of the last record that the board has
	searches taskSearches
}

func (c *boards) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}

func (c *boards) get(id ids.App) *boardEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[id]
}

// put notes the use of an entry that its caller holds, and makes room for it.
func (c *boards) put(e *boardEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[ids.App]*boardEntry{}
	}
	c.entries[e.id] = e
	e.used, e.bytes = time.Now(), e.board.Bytes()+len(e.batch.GetTaskList())+len(e.searches)*int(e.batch.GetBatch().GetCount())
	for {
		bytes, oldest := 0, e
		for _, other := range c.entries {
			if bytes += other.bytes; other.used.Before(oldest.used) {
				oldest = other
			}
		}
		if oldest == e || bytes <= cachedBoardBytes && len(c.entries) <= cachedBoards {
			return
		}
		delete(c.entries, oldest.id)
	}
}

// withBoard calls use while nobody else has the board of a batch that is live or kept. The board may lack any number of records.
func (s *Service) withBoard(ctx context.Context, id ids.App, use func(*boardEntry) error) error {
	e := s.boards.get(id)
	if e == nil {
		batch, owner, err := s.batchOf(ctx, id)
		if err != nil {
			return check.Under("application_id", err)
		} else if count := batch.GetBatch().GetCount(); count > check.MaxStageTasks {
			return apierr.New(apierr.Limit, "", "%s has %d tasks, and the limit for this list is %d; use `weft app tasks`", id, count, check.MaxStageTasks)
		}
		e = &boardEntry{id: id, owner: owner, batch: batch, held: make(chan struct{}, 1), board: taskboard.New(id, batch.GetBatch())}
	} else if !s.isLive(id) {
		if _, kept, err := s.store.Dependent(ctx, id); err != nil {
			return err
		} else if !kept {
			return pipeline.NotKept(id)
		}
	}
	select {
	case e.held <- struct{}{}:
		defer func() { <-e.held }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer s.boards.put(e)
	return use(e)
}

// journalTally is what the state knows of a batch's tasks. Of a gang, that is only how many run.
type journalTally struct {
	known, ended, succeededWhole bool
	settled, succeeded, running  int32
}

func (s *Service) tallyOf(id ids.App) (t journalTally) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		if app, err := st.App("", id); err == nil {
			t = journalTally{known: true, ended: app.Ended(), settled: app.TasksSettled, succeeded: app.TasksSucceeded, running: app.Running}
			t.succeededWhole = t.ended && app.Verdict.FinalStatus == weftv1.FinalStatus_SUCCEEDED
		}
		return nil
	})
	return t
}

// reachedBy reports whether a board that lacks its application's end has got as far as the state had.
func (t journalTally) reachedBy(c *weftv1.TaskCounts) bool {
	settled := c.GetSucceeded() + c.GetFailed() + c.GetSkipped()
	return t.known && !t.ended && (settled > t.settled || settled == t.settled && c.GetRunning() >= t.running)
}

// over returns the counts of a board that is behind, with the state's in their place.
func (t journalTally) over(c *weftv1.TaskCounts) *weftv1.TaskCounts {
	if !t.known {
		return c
	}
	counts := &weftv1.TaskCounts{
		Total: c.GetTotal(), Running: t.running, Succeeded: t.succeeded, Failed: t.settled - t.succeeded, Retried: c.GetRetried(), Lost: c.GetLost(),
	}
	switch rest := max(c.GetTotal()-t.settled-t.running, 0); {
	case t.succeededWhole:
		counts.Succeeded = c.GetTotal()
	case t.ended:
		counts.Unfinished = rest
	default:
		counts.Waiting = rest
	}
	return counts
}

// readBoard reads history into a board until that has what the journal has, history stalls, or it is time to answer. It reads
// the stream itself, so what has been recorded is there even while historywriter is down.
func (s *Service) readBoard(ctx context.Context, e *boardEntry, answerBy time.Time) (_ *weftv1.TaskCounts, behind bool, _ error) {
	tally, progressed := s.tallyOf(e.id), time.Now()
	for pause := firstHistoryPause; !e.finished() && time.Now().Before(answerBy) && time.Since(progressed) < boardPatience; {
		added, err := s.addRecords(ctx, e)
		if tally.known && errors.Is(err, apierr.Unavailable) { // the state can still count
			break
		} else if err != nil {
			return nil, false, err
		}
		if added < streams.PageMessages && tally.reachedBy(e.board.Counts()) {
			break
		} else if added > 0 {
			progressed = time.Now()
			continue
		}
		if err := retry.Pause(ctx, pause); err != nil {
			return nil, false, err
		}
		tally, pause = s.tallyOf(e.id), min(2*pause, lastHistoryPause)
	}
	counts := e.board.Counts()
	if e.finished() || tally.reachedBy(counts) {
		return counts, false, nil
	}
	return tally.over(counts), true, nil
}

func (e *boardEntry) finished() bool {
	_, finish := e.board.Records()
	return finish != nil
}

// addRecords adds a page of history to a board.
func (s *Service) addRecords(ctx context.Context, e *boardEntry) (added int, _ error) {
	records, err := s.recordsAfter(ctx, e.id, e.after)
	for i := 0; i < len(records) && err == nil; i++ {
		if err = e.board.Add(records[i]); err == nil {
			e.after, _ = streams.HistorySequence(records[i].GetCursor()) // it was made from one
		}
	}
	return len(records), err
}

package history

import (
	"context"
	"iter"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/shared/ids"
)

// Kind is a kind of record, by its key in JSON.
type Kind string

// The kinds.
const (
	ApplicationStart  Kind = "application_start"
	ApplicationFinish Kind = "application_finish"
	AttemptStart      Kind = "attempt_start"
	AttemptFinish     Kind = "attempt_finish"
	ContainerStart    Kind = "container_start"
	ContainerFinish   Kind = "container_finish"
	TaskSkip          Kind = "task_skip"
)

// Query chooses records. Its zero value means those of every application, from now on.
// Of After, Since and FromStart, the first that is set says where to begin.
type Query struct {
	App   ids.App // only this application's
	Kinds []Kind  // only these

	After     string    // after the record with this cursor
	Since     time.Time // at the first record of this time or later
	FromStart bool      // at the oldest record
}

// Page is the answer to one request.
type Page struct {
	Records []Record
	Cursor  string // reads on after these records
	More    bool   // whether further records are stored
}

// Source is where records come from. A *client.Client is one.
type Source interface {
	// ReadHistory returns the next records. If there are none, it waits for one for up to wait.
	ReadHistory(ctx context.Context, q Query, wait time.Duration) (Page, error)
}

// Subscribe yields the chosen records in order, each once, and then waits for more. It goes on through
// outages, and ends only with an error, such as that of ctx. To resume in another process, save the
// cursor of the last record that was dealt with, and give it as After.
func Subscribe(ctx context.Context, source Source, q Query) iter.Seq2[Record, error] {
	return read(ctx, source, q, true)
}

// Read is like [Subscribe], but ends after the last stored record.
func Read(ctx context.Context, source Source, q Query) iter.Seq2[Record, error] {
	return read(ctx, source, q, false)
}

func read(ctx context.Context, source Source, from Query, follow bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var poll rpc.Poll
		// The first request does not wait: until there is a cursor, "now" moves with every retry.
		for q, wait := from, time.Duration(0); ; {
			page, err := source.ReadHistory(ctx, q, wait)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range page.Records {
				if !yield(record, nil) {
					return
				}
			}
			if follow {
				wait = poll.Wait(len(page.Records) > 0)
			} else if !page.More {
				return
			}
			q.After = page.Cursor
		}
	}
}

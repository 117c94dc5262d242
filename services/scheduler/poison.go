package scheduler

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/shared/apierr"
)

// poisonFinder finds a poison message: a command that makes the engine panic, so that it cannot wedge every restart.
//
// The panic may come later than the command, when its asks are placed. So after a first panic the
// commands up to there are replayed one to a batch. A second panic then has one possible cause, which is refused.
// Positions here are those just after a command.
type poisonFinder struct {
	through  journal.CommandPosition
	poisoned map[journal.CommandPosition]bool
}

// needsOwnBatch reports whether the command that ends at p gets a batch of its own.
func (f *poisonFinder) needsOwnBatch(p journal.CommandPosition) bool {
	return p.Sequence < f.through.Sequence || p.Sequence == f.through.Sequence && p.Index <= f.through.Index
}

// panicked records a panic, when commands up to covered had been taken.
func (f *poisonFinder) panicked(covered journal.CommandPosition, batchHasCommands bool) {
	switch {
	case !f.needsOwnBatch(covered):
		f.through, f.poisoned = covered, map[journal.CommandPosition]bool{}
	case batchHasCommands:
		f.poisoned[covered] = true
	}
}

// refusal returns the outcome of a poisoned command, and nil for any other.
func (f *poisonFinder) refusal(q journal.Queued) *journalpb.Outcome {
	if !f.poisoned[q.Next] {
		return nil
	}
	return &journalpb.Outcome{Ticket: q.Command.GetTicket(), Error: apierr.Proto(apierr.New(apierr.Internal, "",
		"this request made the scheduler fail, and was not applied; the scheduler's log has the cause"))}
}

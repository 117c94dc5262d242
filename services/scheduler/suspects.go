package scheduler

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/shared/apierr"
)

// suspects finds a command that makes the engine panic, so that it cannot wedge every restart.
//
// The panic may come later than the command, when its asks are placed. So after a first panic the
// commands up to there are replayed one to a batch. A second panic then has one suspect, which is refused.
// Positions here are those just after a command.
type suspects struct {
	through journal.CommandPosition
	guilty  map[journal.CommandPosition]bool
}

// alone reports whether the command that ends at p gets a batch of its own.
func (s *suspects) alone(p journal.CommandPosition) bool {
	return p.Sequence < s.through.Sequence || p.Sequence == s.through.Sequence && p.Index <= s.through.Index
}

// panicked records a panic, when commands up to covered had been taken.
func (s *suspects) panicked(covered journal.CommandPosition, batchHasCommands bool) {
	switch {
	case !s.alone(covered):
		s.through, s.guilty = covered, map[journal.CommandPosition]bool{}
	case batchHasCommands:
		s.guilty[covered] = true
	}
}

// refusal returns the outcome of a guilty command, and nil for any other.
func (s *suspects) refusal(q journal.Queued) *journalpb.Outcome {
	if !s.guilty[q.Next] {
		return nil
	}
	return &journalpb.Outcome{Ticket: q.Command.GetTicket(), Error: apierr.Proto(apierr.New(apierr.Internal, "",
		"this request made the scheduler fail, and was not applied; the scheduler's log has the cause"))}
}

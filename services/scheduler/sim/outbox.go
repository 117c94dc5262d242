package sim

import (
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// outbox holds the two commands that every task needs. Each is filled, sent and emptied for the next sender:
// made afresh, they would be a third of a run's garbage.
type outbox struct {
	allocate *journalpb.Allocate
	target   journalpb.Target
	cursor   journalpb.Cursor
	report   *journalpb.ReportExits

	allocateCommand, reportCommand *journalpb.Command
}

func newOutbox() *outbox {
	allocate, report := new(journalpb.Allocate), &journalpb.ReportExits{Request: new(weftv1.ReportRequest)}
	return &outbox{
		allocate: allocate, allocateCommand: &journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: allocate}},
		report: report, reportCommand: &journalpb.Command{Kind: &journalpb.Command_ReportExits{ReportExits: report}},
	}
}

// addReused adds a message to a list, and returns it to be overwritten. It takes the one that was last there, if any.
func addReused[M any](list *[]*M) *M {
	n := len(*list)
	*list = slices.Grow(*list, 1)[:n+1]
	if (*list)[n] == nil {
		(*list)[n] = new(M)
	}
	return (*list)[n]
}

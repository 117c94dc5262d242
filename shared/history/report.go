package history

import (
	"context"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Report is the merged history of one application. Its lists are in the order of their first records.
type Report struct {
	Application ApplicationHistoryData          `json:"application"`
	Attempts    []ApplicationAttemptHistoryData `json:"attempts"`
	Containers  []ContainerHistoryData          `json:"containers"`
}

// Load returns the history of an application so far. One with no records is [apierr.NotFound].
func Load(ctx context.Context, source Source, app ids.App) (*Report, error) {
	var (
		application = ApplicationHistoryData{ID: app}
		attempts    = newTable[ids.Attempt, ApplicationAttemptHistoryData]()
		containers  = newTable[ids.Container, ContainerHistoryData]()
		found       bool
	)
	for r, err := range Read(ctx, source, Query{App: app, FromStart: true}) {
		switch {
		case err != nil:
			return nil, err
		case r.ApplicationStart != nil:
			application.Start = r.ApplicationStart
		case r.ApplicationFinish != nil:
			application.Finish = r.ApplicationFinish
		case r.AttemptStart != nil:
			row := attempts.row(r.AttemptStart.ID)
			*row = NewApplicationAttemptHistoryData(r.AttemptStart, row.Finish)
		case r.AttemptFinish != nil:
			row := attempts.row(r.AttemptFinish.ID)
			*row = NewApplicationAttemptHistoryData(row.Start, r.AttemptFinish)
		case r.ContainerStart != nil:
			row := containers.row(r.ContainerStart.ID)
			*row = NewContainerHistoryData(r.ContainerStart, row.Finish)
		case r.ContainerFinish != nil:
			row := containers.row(r.ContainerFinish.ID)
			*row = NewContainerHistoryData(row.Start, r.ContainerFinish)
		}
		found = true
	}
	if !found {
		return nil, apierr.New(apierr.NotFound, "", "history has no record of %s", app)
	}
	return &Report{Application: application, Attempts: attempts.rows, Containers: containers.rows}, nil
}

// table is a map that keeps the order in which its keys came.
type table[ID comparable, Row any] struct {
	rows  []Row
	index map[ID]int
}

func newTable[ID comparable, Row any]() table[ID, Row] {
	return table[ID, Row]{rows: []Row{}, index: map[ID]int{}}
}

func (t *table[ID, Row]) row(id ID) *Row {
	i, ok := t.index[id]
	if !ok {
		i, t.index[id] = len(t.rows), len(t.rows)
		t.rows = append(t.rows, *new(Row))
	}
	return &t.rows[i]
}

package index

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Present is what a query needs beyond the records. An application has no record between its start and its finish,
// so neither its moves nor what its running containers hold are in the index.
type Present struct {
	Now  time.Time
	Apps map[ids.App]Live
}

// Live is an application that has not ended.
type Live struct {
	Queue        string
	Moves        state.Moves
	VCoreSeconds float64        // up to now
	VCores       resource.Cores // what it holds now
}

// queues returns the queues that live applications are in or have moved through.
func (p Present) queues() []string {
	names := map[string]bool{}
	for _, app := range p.Apps {
		names[app.Queue] = true
		for _, move := range app.Moves {
			names[move.GetQueue()] = true
		}
	}
	return slices.Collect(maps.Keys(names))
}

// movedLoad returns what the table of load lacks until the finish records of moved containers come: the changes that take
// them from one queue to the next.
func (p Present) movedLoad(ctx context.Context, tx *sql.Tx) (map[loadKey]*change, error) {
	load := map[loadKey]*change{}
	for id, app := range p.Apps {
		if len(app.Moves) == 0 {
			continue
		}
		where := ofApp(id).and("node IS NOT NULL")
		err := eachRow(ctx, tx, `SELECT `+thingColumns+` FROM things INDEXED BY live_by_app`+where.String(), where.args, func(rows *sql.Rows) error {
			t, err := scanThing(rows)
			start, _ := t.asContainer()
			s, owner := spanOf(start, nil), usage.Key{User: start.GetUser(), Group: start.GetGroup(), Queue: start.GetQueue()}
			s.addTo(load, -1, owner, nil)
			s.addTo(load, 1, owner, app.Moves.Of(ids.ContainerNumber(t.number)))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(load, func(_ loadKey, c *change) bool { return *c == change{} })
	return load, nil
}

package index

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/historywriter/internal/usage"
)

// queueSet is the leaves that a request is about. Nil is every queue.
type queueSet map[string]bool

func (q queueSet) has(leaf string) bool { return q == nil || q[leaf] }

// inQueues adds the condition that a row's queue is in the set.
func (c conditions) inQueues(q queueSet) conditions {
	leaves := slices.Collect(maps.Keys(q))
	switch {
	case q == nil:
		return c
	case len(q) == 0:
		return c.and("0")
	case len(q) == 1:
		return c.and("queue = ?", leaves[0])
	}
	list, _ := json.Marshal(leaves) // it has only strings
	// The plus keeps the planner from an index that would give the rows in another order.
	return c.and("+queue IN (SELECT value FROM json_each(?))", string(list))
}

// findQueues returns the leaves at or beneath the queue that a name means. With partial, a name that does not mean
// exactly one queue gives every leaf whose path contains it.
func findQueues(ctx context.Context, tx *sql.Tx, name string, partial bool, present Present) (queueSet, error) {
	if name == "" {
		return nil, nil
	}
	known, err := knownQueues(ctx, tx, conditions{}, present)
	leaves, meant := beneath(known, name)
	if len(meant) > 1 { // retention may have taken every record of one, which costs a scan to know
		inUse := conditions{}.and("instr('.' || name || '.', ?)", "."+name+".").
			and("(EXISTS (SELECT 1 FROM apps WHERE queue = queues.name) OR EXISTS (SELECT 1 FROM load WHERE queue = queues.name))")
		var left []string
		left, err = knownQueues(ctx, tx, inUse, present)
		leaves, meant = beneath(left, name)
	}
	switch {
	case err != nil:
		return nil, err
	case partial && len(meant) != 1:
		return containing(known, name), nil
	case len(meant) > 1:
		return nil, usage.AmbiguousQueue(name, meant)
	}
	return leaves, nil
}

// knownQueues returns the leaves of live applications, and those of the records that meet the conditions.
func knownQueues(ctx context.Context, tx *sql.Tx, where conditions, present Present) ([]string, error) {
	known := present.queues()
	err := eachRow(ctx, tx, `SELECT name FROM queues`+where.String(), where.args, func(rows *sql.Rows) error {
		var leaf string
		err := unreadable(rows.Scan(&leaf))
		known = append(known, leaf)
		return err
	})
	return known, err
}

// beneath returns the full names that a name may mean, and the leaves at or beneath them.
func beneath(known []string, name string) (leaves queueSet, meant map[string]bool) {
	leaves, meant = queueSet{}, map[string]bool{}
	for _, leaf := range known {
		if full, found := usage.QueueAbove(leaf, name); found {
			leaves[leaf], meant[full] = true, true
		}
	}
	return leaves, meant
}

// containing passes over the root's name unless the text begins with it, or "o" would match every queue.
func containing(known []string, text string) queueSet {
	leaves, text := queueSet{}, strings.ToLower(text)
	for _, leaf := range known {
		path := strings.ToLower(leaf)
		if !strings.HasPrefix(text, "root.") {
			path = strings.TrimPrefix(path, "root.")
		}
		if strings.Contains(path, text) {
			leaves[leaf] = true
		}
	}
	return leaves
}

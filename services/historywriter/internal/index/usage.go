package index

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/ids"
)

// loadQuery is the part of a table of load that a request is about.
type loadQuery struct {
	table, used string    // used sums the columns of what was used
	keys        usage.Key // the columns that rows are divided by
	where       conditions
	width       int64
	moved       map[loadKey]*change // further rows, which meet the conditions; their keys have only those columns
}

// Usage answers a request that has been checked, but for its id.
func (x *Index) Usage(ctx context.Context, r *weftv1.HistoryUsageRequest, present Present) (*weftv1.HistoryUsageReply, error) {
	reply := &weftv1.HistoryUsageReply{KnowsAccounting: true}
	return reply, transact(ctx, x.readers, func(tx *sql.Tx) error {
		l, err := loadQueryOf(ctx, tx, r, present)
		if err != nil {
			return err
		}
		edges, end, err := l.edges(ctx, tx, r, present.Now.UnixMilli())
		if err != nil || len(edges) < 2 {
			return err
		}
		reply.Rows, err = l.sum(ctx, tx, edges, end)
		return err
	})
}

func loadQueryOf(ctx context.Context, tx *sql.Tx, r *weftv1.HistoryUsageRequest, present Present) (l loadQuery, err error) {
	if r.GetApplicationId() != "" {
		app, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
		return loadQuery{table: "app_load", used: "0, 0, 0, 0", where: ofApp(app), width: appBucket}, err
	}
	l = loadQuery{
		table: "load", keys: usage.Key{User: "user", Group: "user_group", Queue: "queue"}.For(r),
		used: "total(used0), total(used1), total(used2), total(used3)", width: clusterBucket,
	}
	if r.GetGroup() != "" {
		l.where = l.where.and("instr(',' || user_group || ',', ?)", ","+r.GetGroup()+",")
	}
	if r.GetUser() != "" {
		l.where = l.where.and("user = ?", r.GetUser())
	}
	queues, err := findQueues(ctx, tx, r.GetQueue(), false, present)
	if err != nil {
		return l, err
	}
	l.where, l.moved = l.where.inQueues(queues), map[loadKey]*change{}
	moved, err := present.movedLoad(ctx, tx)
	for k, c := range moved {
		inGroup := r.GetGroup() == "" || strings.Contains(","+k.Group+",", ","+r.GetGroup()+",")
		if inGroup && cmp.Or(r.GetUser(), k.User) == k.User && queues.has(k.Queue) {
			entry(l.moved, loadKey{k.bucket, k.For(r)}).add(c, 0)
		}
	}
	return l, err
}

// edges returns the buckets at which periods begin and end, and the time up to which running containers count.
func (l loadQuery) edges(ctx context.Context, tx *sql.Tx, r *weftv1.HistoryUsageRequest, now int64) (edges []int64, end int64, err error) {
	var lowest, highest sql.NullInt64
	where := l.where.and("bucket < ?", int64(never))
	query := fmt.Sprintf("SELECT (SELECT min(bucket) FROM %s%s), (SELECT max(bucket) FROM %[1]s%[2]s)", l.table, where) //nolint:gosec // no part is a user's
	if err := tx.QueryRowContext(ctx, query, slices.Concat(where.args, where.args)...).Scan(&lowest, &highest); err != nil {
		return nil, 0, unreadable(err)
	}
	var buckets []int64
	if lowest.Valid {
		buckets = []int64{lowest.Int64, highest.Int64}
	}
	for k := range l.moved {
		if k.bucket != never {
			buckets = append(buckets, k.bucket)
		}
	}
	if len(buckets) == 0 {
		return nil, 0, nil
	}
	first, last := slices.Min(buckets), slices.Max(buckets)
	if now/l.width < last { // the scheduler's clock is ahead of this one
		now = (last+1)*l.width - 1
	}
	after := now/l.width + 1
	if len(r.GetEdges()) == 0 {
		return []int64{first, after}, now, nil
	}
	for _, edge := range r.GetEdges() {
		if at := edge.AsTime().UnixMilli(); at > (after-1)*l.width && len(edges) == len(r.GetEdges())-1 || at > now {
			edges = append(edges, after) // a caller who says "until now" means the present bucket too
		} else {
			edges = append(edges, min(max(at/l.width, first), after))
		}
	}
	return slices.Compact(edges), now, nil
}

// sum goes back from the end of time, where nothing is held.
func (l loadQuery) sum(ctx context.Context, tx *sql.Tx, edges []int64, now int64) ([]*weftv1.HistoryUsageRow, error) {
	keys := cmp.Or(l.keys.User, "''") + ", " + cmp.Or(l.keys.Group, "''") + ", " + cmp.Or(l.keys.Queue, "''")
	grouping := strings.Join(strings.Fields(l.keys.User+" "+l.keys.Group+" "+l.keys.Queue), ", ") // the sort costs by its columns
	if grouping != "" {
		grouping = "GROUP BY " + grouping
	}
	// A step counts in full for each later bucket of the period.
	//nolint:gosec // no part is a user's
	query := fmt.Sprintf(`SELECT %s, sum(step0), sum(step1), sum(step2), sum(step3),
		total(part0 + step0 * later), total(part1 + step1 * later), total(part2 + step2 * later), total(part3 + step3 * later), %s
		FROM (SELECT *, (? - bucket) * %d.0 AS later FROM %s%s) %s HAVING count(*) > 0`,
		keys, l.used, l.width, l.table, l.where.and("bucket BETWEEN ? AND ?"), grouping)
	statement, err := tx.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	var rows usage.Rows
	levels := map[usage.Key][measures]int64{} // at the end of the period
	if _, err := l.changes(ctx, statement, edges[len(edges)-1], never, levels); err != nil {
		return nil, err
	}
	for i := len(edges) - 1; i > 0; i-- {
		from, to, atEnd := edges[i-1]*l.width, edges[i]*l.width, maps.Clone(levels)
		sums, err := l.changes(ctx, statement, edges[i-1], edges[i]-1, levels)
		if err != nil {
			return nil, err
		}
		for g, level := range levels {
			sum := sums[g]
			for m, held := range sum.Held {
				sum.Held[m] = max(held+float64(level[m])*float64(to-from)-float64(atEnd[g][m])*float64(max(to-now, 0)), 0)
			}
			sum.Held[usage.Containers] /= whole
			sum.Held[usage.GPUs] /= whole
			if level == [measures]int64{} {
				delete(levels, g)
			}
			if !rows.Add(time.UnixMilli(from), time.UnixMilli(min(to, now)), g, sum) {
				return nil, rows.TooMany()
			}
		}
	}
	return rows.Sorted(), nil
}

// changes takes levels back to before the buckets from first to last, and returns what their changes add to them.
func (l loadQuery) changes(ctx context.Context, statement *sql.Stmt, first, last int64, levels map[usage.Key][measures]int64) (map[usage.Key]usage.Sums, error) {
	rows, err := statement.QueryContext(ctx, slices.Concat([]any{last}, l.where.args, []any{first, last})...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	changes := map[usage.Key]*change{}
	for rows.Next() {
		var g usage.Key
		var c change
		err := rows.Scan(&g.User, &g.Group, &g.Queue, &c.step[0], &c.step[1], &c.step[2], &c.step[3],
			&c.part[0], &c.part[1], &c.part[2], &c.part[3], &c.used[0], &c.used[1], &c.used[2], &c.used[3])
		if err != nil {
			return nil, unreadable(err)
		}
		changes[g] = &c
	}
	for k, c := range l.moved {
		if first <= k.bucket && k.bucket <= last {
			entry(changes, k.Key).add(c, float64(last-k.bucket)*float64(l.width))
		}
	}
	sums := map[usage.Key]usage.Sums{}
	for g, c := range changes {
		level := levels[g]
		for m, step := range c.step {
			level[m] -= step
		}
		levels[g], sums[g] = level, usage.Sums{Held: c.part, Used: c.used}
	}
	return sums, rows.Err()
}

package index

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/shared/ids"
)

// expireStep is how many things one transaction takes away.
const expireStep = 5000

// Record is a message of the stream.
type Record struct {
	Sequence uint64
	*weftv1.HistoryRecord
}

// Add takes the records that follow [Index.Position], all or none.
func (x *Index) Add(ctx context.Context, records []Record) error {
	last := records[len(records)-1]
	err := x.write(ctx, func(w *transaction) {
		for _, r := range records {
			w.add(r)
		}
		w.exec(`UPDATE position SET cursor = ?, sequence = ?`, last.GetCursor(), int64(last.Sequence))
	})
	if err == nil {
		x.cursor, x.sequence = last.GetCursor(), last.Sequence
	}
	return err
}

// Expire forgets the records before a sequence.
func (x *Index) Expire(ctx context.Context, first uint64) error {
	for x.oldest < first {
		var old []thing
		err := x.write(ctx, func(w *transaction) {
			w.err = eachRow(ctx, w.tx, `SELECT `+thingColumns+` FROM things WHERE sequence < ? LIMIT ?`, []any{int64(first), expireStep}, func(rows *sql.Rows) error {
				t, err := scanThing(rows)
				old = append(old, t)
				return err
			})
			for _, t := range old {
				w.expire(&t, first)
			}
			w.exec(`UPDATE position SET forgotten = max(forgotten, ?)`, int64(first))
		})
		if err != nil {
			return err
		}
		x.forgotten = max(x.forgotten, first)
		if len(old) < expireStep {
			x.oldest = first
		}
	}
	return nil
}

// transaction gathers what changes, so that a row is written once however many records touch it.
// After an error it does nothing.
type transaction struct {
	ctx        context.Context //nolint:containedctx // it is that of the transaction
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	err        error

	things  map[key]*thing
	order   []*thing
	apps    map[ids.App]*appChange
	load    map[loadKey]*change
	appLoad map[appLoadKey]*change
	queues  map[string]bool
}

type appChange struct {
	totals
	own *thing // set if its own records have changed
}

type loadKey struct {
	bucket int64
	usage.Key
}

type appLoadKey struct {
	app    ids.App
	bucket int64
}

func (x *Index) write(ctx context.Context, work func(*transaction)) error {
	return transact(ctx, x.writer, func(tx *sql.Tx) error {
		w := &transaction{
			// The driver starts a goroutine for each statement whose context can end. The transaction's own is enough.
			ctx: context.WithoutCancel(ctx), tx: tx, statements: map[string]*sql.Stmt{}, things: map[key]*thing{}, apps: map[ids.App]*appChange{},
			load: map[loadKey]*change{}, appLoad: map[appLoadKey]*change{}, queues: map[string]bool{},
		}
		work(w)
		w.storeThings()
		w.storeApps()
		w.storeLoad()
		return w.err
	})
}

func (w *transaction) prepare(query string) *sql.Stmt {
	if w.statements[query] == nil && w.err == nil {
		w.statements[query], w.err = w.tx.PrepareContext(w.ctx, query)
	}
	return w.statements[query]
}

func (w *transaction) exec(query string, args ...any) {
	if statement := w.prepare(query); w.err == nil {
		_, w.err = statement.ExecContext(w.ctx, args...)
	}
}

// find reports whether the query has a row, and gives it to scan.
func (w *transaction) find(scan func(*sql.Row) error, query string, args ...any) bool {
	if statement := w.prepare(query); w.err == nil {
		w.err = scan(statement.QueryRowContext(w.ctx, args...))
		if errors.Is(w.err, sql.ErrNoRows) {
			w.err = nil
			return false
		}
	}
	return w.err == nil
}

func (w *transaction) add(r Record) {
	t, known, err := thingOf(r)
	if err != nil {
		w.err = cmp.Or(w.err, fmt.Errorf("record %d: %w", r.Sequence, err))
	}
	if !known || w.err != nil {
		return
	}
	if t.finish == nil {
		w.put(&t)
		return
	}
	if started := w.started(t.key); started != nil {
		w.count(started, -1)
		started.finish, started.finishSequence = t.finish, t.finishSequence
		w.put(started)
	} else {
		w.put(&t)
	}
	if t.asAttempt().GetFinish().GetState() == weftv1.AttemptState_FAILED {
		w.storeThings()
		w.exec(`UPDATE things INDEXED BY live_by_app SET note = ? WHERE node IS NOT NULL AND cluster = ? AND app = ? AND note = 0`, outlived, t.app.Cluster, t.app.Number)
	}
}

func (w *transaction) started(k key) *thing {
	if t := w.things[k]; t != nil {
		return t
	}
	var t thing
	scan := func(row *sql.Row) (err error) {
		t, err = scanThing(row)
		return err
	}
	if !w.find(scan, `SELECT `+thingColumns+` FROM things WHERE cluster = ? AND app = ? AND kind = ? AND number = ?`, k.app.Cluster, int64(k.app.Number), int64(k.kind), k.number) {
		return nil
	}
	return &t
}

func (w *transaction) expire(t *thing, first uint64) {
	w.count(t, -1)
	w.exec(`DELETE FROM things WHERE sequence = ?`, int64(t.sequence))
	for _, tag := range t.asApplication().GetStart().GetTags() {
		w.exec(`DELETE FROM tags WHERE tag = ? AND cluster = ? AND app = ?`, tag, t.app.Cluster, t.app.Number)
	}
	t.start, t.sequence = nil, t.finishSequence
	if t.sequence >= first {
		w.put(t)
	} else {
		t.finish = nil
	}
}

func (w *transaction) put(t *thing) {
	w.count(t, 1)
	if w.things[t.key] == nil {
		w.things[t.key], w.order = t, append(w.order, t)
	}
}

// count adds what a thing gives to every sum, n times.
func (w *transaction) count(t *thing, n int64) {
	if w.apps[t.app] == nil {
		app := new(appChange)
		w.find(func(row *sql.Row) error { return unreadable(row.Scan(&app.totals)) }, `SELECT totals FROM apps WHERE cluster = ? AND app = ?`, t.app.Cluster, t.app.Number)
		w.apps[t.app] = app
	}
	w.apps[t.app].count(t, n)
	if t.kind == application {
		w.apps[t.app].own = t
	}
	if t.kind != container {
		return
	}
	start, finish := t.asContainer()
	s, owner := spanOf(start, finish), usage.Key{User: start.GetUser(), Group: start.GetGroup(), Queue: start.GetQueue()}
	moves := finish.GetMoves()
	if start == nil { // it is nobody's
		moves = nil
	}
	s.spread(n, appBucket, func(bucket int64) *change { return entry(w.appLoad, appLoadKey{t.app, bucket}) })
	if finish == nil {
		s.addTo(w.load, n, owner, moves)
		return
	}
	// An application's table shows when its containers ran, and the cluster's what they are charged.
	s.setTotal(usage.Containers, whole*float64(s.heldMillis(finish)))
	owner = s.addTo(w.load, n, owner, moves)
	entry(w.load, loadKey{s.to / clusterBucket, owner}).used.Add(usedBy(finish, &s), float64(n))
}

func entry[K comparable](changes map[K]*change, k K) *change {
	if changes[k] == nil {
		changes[k] = new(change)
	}
	return changes[k]
}

func (w *transaction) storeThings() {
	for _, t := range w.order {
		row, err := t.row()
		w.err = cmp.Or(w.err, err)
		w.exec(`INSERT INTO things (`+thingColumns+`, node) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (sequence) DO UPDATE
			SET note = excluded.note, node = excluded.node, finish_sequence = excluded.finish_sequence, finish = excluded.finish`, row...)
	}
	clear(w.things)
	w.order = nil
}

func (w *transaction) storeApps() {
	for id, app := range w.apps {
		if app.Things == 0 {
			w.exec(`DELETE FROM apps WHERE cluster = ? AND app = ?`, id.Cluster, id.Number)
			continue
		}
		update := `containers = excluded.containers, vcores = excluded.vcores, totals = excluded.totals`
		if app.own != nil {
			update += `, name = excluded.name, user = excluded.user, queue = excluded.queue, status = excluded.status, started = excluded.started, duration = excluded.duration`
		}
		records := cmp.Or(app.own, new(thing)).asApplication()
		start, finish := records.GetStart(), records.GetFinish()
		var started any
		var duration int64 // a list works out that of a live application
		if start != nil {
			started = start.GetStartedAt().AsTime().UnixMilli()
			if finish != nil {
				duration = finish.GetFinishedAt().AsTime().Sub(start.GetStartedAt().AsTime()).Milliseconds()
			}
		}
		queue := cmp.Or(finish.GetFinalQueue(), start.GetQueue())
		w.queues[queue] = true
		w.exec(`INSERT INTO apps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET `+update, id.Cluster, id.Number,
			strings.ToLower(start.GetName()), start.GetUser(), queue, int64(finish.GetFinalStatus()), started, duration, app.Containers, app.VCoreMillis, app.encode())
		for _, tag := range start.GetTags() {
			w.exec(`INSERT OR IGNORE INTO tags VALUES (?, ?, ?)`, tag, id.Cluster, id.Number)
		}
	}
}

func (w *transaction) storeLoad() {
	for k, c := range w.load {
		w.queues[k.Queue] = true
		if *c != (change{}) {
			w.exec(addLoad, append(c.row(k.bucket, k.User, k.Queue, k.Group), c.used[0], c.used[1], c.used[2], c.used[3])...)
			w.exec(pruneLoad, k.bucket, k.User, k.Queue, k.Group)
		}
	}
	for k, c := range w.appLoad {
		if *c != (change{}) {
			w.exec(addAppLoad, c.row(k.app.Cluster, k.app.Number, k.bucket)...)
			w.exec(pruneAppLoad, k.app.Cluster, k.app.Number, k.bucket)
		}
	}
	for queue := range w.queues {
		w.exec(`INSERT OR IGNORE INTO queues VALUES (?)`, queue)
	}
}

package index

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

const (
	defaultListed = 50

	// fewApps are sorted. Among more, a walk in the right order soon has a page, which SQLite's planner cannot know.
	fewApps = 3000
)

// sortOrder is an order of applications. Ties go by their ids, in the same direction.
type sortOrder struct {
	column  string
	falling bool // it is an amount, or the id alone
}

var sortOrders = map[weftv1.ListHistoryRequest_Order]sortOrder{
	weftv1.ListHistoryRequest_NEWEST:        {"", true},
	weftv1.ListHistoryRequest_NAME:          {"name", false},
	weftv1.ListHistoryRequest_USER:          {"user", false},
	weftv1.ListHistoryRequest_QUEUE:         {"queue", false},
	weftv1.ListHistoryRequest_DURATION:      {"duration", true},
	weftv1.ListHistoryRequest_CONTAINERS:    {"containers", true},
	weftv1.ListHistoryRequest_VCORE_SECONDS: {"vcores", true},
}

// grows reports whether a live application's value rises as time passes.
func (by sortOrder) grows() bool { return by.column == "duration" || by.column == "vcores" }

// listKey is an application's place in one order.
type listKey struct {
	Order   weftv1.ListHistoryRequest_Order `json:"o"`
	Reverse bool                            `json:"r,omitempty"`
	Value   string                          `json:"v"` // SQLite compares it as its column's type
	App     ids.App                         `json:"a"`

	// At is the Unix millisecond of the first page, in an order that grows. Later pages count live applications up
	// to it too, or these would grow past the page's edge, and be skipped or repeated.
	At int64 `json:"t,omitempty"`
}

// compare orders two keys of one list as SQLite does.
func (k listKey) compare(other listKey) int {
	by := sortOrders[k.Order]
	values := cmp.Compare(k.Value, other.Value)
	if by.falling { // amounts are whole numbers
		mine, _ := strconv.ParseInt(k.Value, 10, 64)
		theirs, _ := strconv.ParseInt(other.Value, 10, 64)
		values = cmp.Compare(mine, theirs)
	}
	rising := cmp.Or(values, cmp.Compare(k.App.Cluster, other.App.Cluster), cmp.Compare(k.App.Number, other.App.Number))
	if by.falling != k.Reverse {
		return -rising
	}
	return rising
}

// List answers a request that has been checked.
func (x *Index) List(ctx context.Context, r *weftv1.ListHistoryRequest, present Present) (*weftv1.ListHistoryReply, error) {
	reply := new(weftv1.ListHistoryReply)
	return reply, transact(ctx, x.readers, func(tx *sql.Tx) error {
		limit := int(cmp.Or(r.GetLimit(), defaultListed))
		l, err := listingOf(ctx, tx, r, present)
		if err != nil {
			return err
		}
		keys, err := l.keys(ctx, tx, limit+1)
		if err != nil {
			return err
		}
		bytes := 0
		for i, k := range keys {
			if i == limit || bytes >= fullPage {
				reply.More, reply.NextPage = true, pageOf(keys[i-1])
				break
			}
			app, err := summary(context.WithoutCancel(ctx), tx, k.App)
			if err != nil || app == nil {
				return cmp.Or(err, errUnreadable)
			}
			if live, ok := present.Apps[k.App]; ok && app.GetApplication().GetFinish() == nil {
				app.SoFar = &weftv1.SoFar{Queue: live.Queue, VcoreSeconds: max(live.VCoreSeconds, app.GetTotals().GetVcoreSeconds())}
			}
			reply.Applications, bytes = append(reply.Applications, app), bytes+proto.Size(app)
		}
		return nil
	})
}

// listing is the search for one page.
type listing struct {
	by      sortOrder
	tag     string
	where   conditions // all but those for the tag and the queues
	queues  queueSet
	present Present
	last    listKey // of the page before, if paged; the new keys have its other fields
	paged   bool
}

func listingOf(ctx context.Context, tx *sql.Tx, r *weftv1.ListHistoryRequest, present Present) (l listing, err error) {
	l = listing{by: sortOrders[r.GetOrder()], tag: r.GetTag(), present: present, paged: r.GetPage() != ""}
	if !l.paged {
		l.last = listKey{Order: r.GetOrder(), Reverse: r.GetReverse()}
	} else if parsePage(r.GetPage(), &l.last) != nil || l.last.Order != r.GetOrder() || l.last.Reverse != r.GetReverse() {
		return l, errPage
	}
	if l.by.grows() {
		l.last.At = cmp.Or(l.last.At, present.Now.UnixMilli())
	}
	if l.where, err = filter(r).ofUser(ctx, tx, r.GetUser(), r.GetPartial()); err == nil {
		l.queues, err = findQueues(ctx, tx, r.GetQueue(), r.GetPartial(), present)
	}
	return l, err
}

// keys leaves the sorting to SQLite where it can, and merges in the live applications where their rows are out of date.
func (l listing) keys(ctx context.Context, tx *sql.Tx, limit int) ([]listKey, error) {
	where := l.where.inQueues(l.queues)
	if l.queues == nil && l.by.column != "queue" && !l.by.grows() {
		return l.storedKeys(ctx, tx, where, limit)
	}
	ended, err := l.storedKeys(ctx, tx, where.and("status != 0"), limit)
	if err != nil {
		return nil, err
	}
	live, err := l.liveKeys(ctx, tx)
	keys := slices.Concat(ended, live)
	slices.SortFunc(keys, listKey.compare)
	return keys[:min(len(keys), limit)], err
}

func (l listing) storedKeys(ctx context.Context, tx *sql.Tx, where conditions, limit int) (keys []listKey, err error) {
	from, where, err := source(ctx, tx, l.tag, l.by, where)
	if err != nil {
		return nil, err
	}
	columns, direction, beyond := strings.Fields(l.by.column+" cluster app"), "", ">"
	if l.by.falling != l.last.Reverse {
		direction, beyond = " DESC", "<"
	}
	if l.paged {
		values := []any{l.last.Value, l.last.App.Cluster, l.last.App.Number}[3-len(columns):]
		where = where.and(fmt.Sprintf("(%s) %s (?%s)", strings.Join(columns, ", "), beyond, strings.Repeat(", ?", len(columns)-1)), values...)
	}
	query := fmt.Sprintf("SELECT %s, cluster, app FROM %s%s ORDER BY %s%s LIMIT %d",
		cmp.Or(l.by.column, "''"), from, where, strings.Join(columns, direction+", "), direction, limit)
	err = eachRow(ctx, tx, query, where.args, func(rows *sql.Rows) error {
		k := l.last
		err := unreadable(rows.Scan(&k.Value, &k.App.Cluster, &k.App.Number))
		keys = append(keys, k)
		return err
	})
	return keys, err
}

// liveKeys returns all the live applications on this page and later ones, in no order.
func (l listing) liveKeys(ctx context.Context, tx *sql.Tx) (keys []listKey, err error) {
	from, where := "apps INDEXED BY apps_by_status", l.where.and("status = 0")
	if l.tag != "" {
		from, where = from+" CROSS JOIN tags USING (cluster, app)", where.and("tag = ?", l.tag)
	}
	// One whose start retention has taken is the oldest.
	query := fmt.Sprintf("SELECT %s, cluster, app, queue, coalesce(started, 0), vcores FROM %s%s", cmp.Or(l.by.column, "''"), from, where)
	err = eachRow(ctx, tx, query, where.args, func(rows *sql.Rows) error {
		k := l.last
		var queue string
		var started, vcoreMillis int64
		if err := rows.Scan(&k.Value, &k.App.Cluster, &k.App.Number, &queue, &started, &vcoreMillis); err != nil {
			return unreadable(err)
		}
		live := l.present.Apps[k.App]
		queue = cmp.Or(live.Queue, queue)
		switch l.by.column {
		case "queue":
			k.Value = queue
		case "duration":
			k.Value = strconv.FormatInt(k.At-started, 10)
		case "vcores":
			since := l.present.Now.Sub(time.UnixMilli(k.At)).Seconds()
			k.Value = strconv.FormatInt(max(vcoreMillis, int64(math.Round(1000*(live.VCoreSeconds-since*live.VCores.Float())))), 10)
		}
		// Rounding must not bring back the application that ended the page before.
		if l.queues.has(queue) && (!l.paged || k.App != l.last.App && k.compare(l.last) > 0) {
			keys = append(keys, k)
		}
		return nil
	})
	return keys, err
}

// source says where to look for the applications that have a tag and meet the conditions.
func source(ctx context.Context, tx *sql.Tx, tag string, by sortOrder, where conditions) (from string, all conditions, err error) {
	from, walk := "apps", "apps INDEXED BY apps_by_"+by.column
	if tag != "" {
		from, walk, where = "tags JOIN apps USING (cluster, app)", walk+" CROSS JOIN tags USING (cluster, app)", where.and("tag = ?", tag)
	}
	if by.column == "" {
		return from, where, nil
	}
	var found int
	err = tx.QueryRowContext(ctx, fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM %s%s LIMIT %d)", from, where, fewApps), where.args...).Scan(&found)
	if found == fewApps {
		from = walk
	}
	return from, where, err
}

func filter(r *weftv1.ListHistoryRequest) (where conditions) {
	if r.GetName() != "" {
		where = where.and("instr(name, ?)", strings.ToLower(r.GetName()))
	}
	switch statuses := r.GetStatuses(); len(statuses) {
	case 0:
	case 1:
		where = where.and("status = ?", int64(statuses[0]))
	default:
		var set int64
		for _, s := range statuses {
			set |= 1 << s
		}
		where = where.and("? >> status & 1", set)
	}
	if r.GetSince() != nil {
		where = where.and("started >= ?", r.GetSince().AsTime().UnixMilli())
	}
	if r.GetUntil() != nil {
		where = where.and("started < ?", r.GetUntil().AsTime().UnixMilli())
	}
	return where
}

// ofUser adds the condition for a user. With partial, a name that no user has matches those that contain it.
func (c conditions) ofUser(ctx context.Context, tx *sql.Tx, name string, partial bool) (conditions, error) {
	if name == "" {
		return c, nil
	}
	whole := true
	if partial {
		if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM apps WHERE user = ?)`, name).Scan(&whole); err != nil {
			return c, unreadable(err)
		}
	}
	if whole {
		return c.and("user = ?", name), nil
	}
	return c.and("instr(lower(user), lower(?))", name), nil
}

package index

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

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
	falling bool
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

// listKey is an application's place in one order.
type listKey struct {
	Order   weftv1.ListHistoryRequest_Order `json:"o"`
	Reverse bool                            `json:"r,omitempty"`
	Value   string                          `json:"v"` // SQLite compares it as its column's type
	App     ids.App                         `json:"a"`
}

// List answers a request that has been checked.
func (x *Index) List(ctx context.Context, r *weftv1.ListHistoryRequest) (*weftv1.ListHistoryReply, error) {
	reply := new(weftv1.ListHistoryReply)
	return reply, transact(ctx, x.readers, func(tx *sql.Tx) error {
		limit := int(cmp.Or(r.GetLimit(), defaultListed))
		keys, err := listKeys(ctx, tx, r, limit+1)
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
			reply.Applications, bytes = append(reply.Applications, app), bytes+proto.Size(app)
		}
		return nil
	})
}

func listKeys(ctx context.Context, tx *sql.Tx, r *weftv1.ListHistoryRequest, limit int) (keys []listKey, err error) {
	where, err := filter(r).inQueue(ctx, tx, r.GetQueue())
	if err != nil {
		return nil, err
	}
	by := sortOrders[r.GetOrder()]
	from, where, err := source(ctx, tx, r.GetTag(), by, where)
	if err != nil {
		return nil, err
	}
	columns, direction, beyond := strings.Fields(by.column+" cluster app"), "", ">"
	if by.falling != r.GetReverse() {
		direction, beyond = " DESC", "<"
	}
	if r.GetPage() != "" {
		var last listKey
		if err := parsePage(r.GetPage(), &last); err != nil || last.Order != r.GetOrder() || last.Reverse != r.GetReverse() {
			return nil, errPage
		}
		values := []any{last.Value, last.App.Cluster, last.App.Number}[3-len(columns):]
		where = where.and(fmt.Sprintf("(%s) %s (?%s)", strings.Join(columns, ", "), beyond, strings.Repeat(", ?", len(columns)-1)), values...)
	}
	query := fmt.Sprintf("SELECT %s, cluster, app FROM %s%s ORDER BY %s%s LIMIT %d",
		cmp.Or(by.column, "''"), from, where, strings.Join(columns, direction+", "), direction, limit)
	err = eachRow(ctx, tx, query, where.args, func(rows *sql.Rows) error {
		k := listKey{Order: r.GetOrder(), Reverse: r.GetReverse()}
		err := unreadable(rows.Scan(&k.Value, &k.App.Cluster, &k.App.Number))
		keys = append(keys, k)
		return err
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
	if r.GetUser() != "" {
		where = where.and("user = ?", r.GetUser())
	}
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

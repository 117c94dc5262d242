package index

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// What a sample has.
const (
	sampleSpread      = 1000
	sampleEach        = 200
	sampleDiagnostics = 200
)

// showKey is a thing's place among those that are shown.
type showKey struct {
	App    ids.App `json:"a"`
	Kind   kind    `json:"k"`
	Number int64   `json:"n"`
}

// Show answers a request that has been checked, but for its id.
func (x *Index) Show(ctx context.Context, r *weftv1.ShowHistoryRequest) (*weftv1.ShowHistoryReply, error) {
	reply := new(weftv1.ShowHistoryReply)
	return reply, transact(ctx, x.readers, func(tx *sql.Tx) error {
		if r.GetNode() != "" {
			return showPage(ctx, tx, r, conditions{}.and("node = ?", r.GetNode()), "cluster, app, number", reply)
		}
		named, err := parseID(r.GetId())
		if err != nil {
			return err
		}
		unknown := apierr.New(apierr.NotFound, "", "history has no record of %s", r.GetId())
		if reply.Summary, err = summary(ctx, tx, named.app); err != nil || reply.GetSummary() == nil {
			return cmp.Or(err, unknown)
		}
		where, order := ofApp(named.app), "kind, number"
		switch {
		case r.GetSample() && named.kind != application:
			return apierr.New(apierr.Invalid, "sample", "needs the id of an application")
		case r.GetSample():
			return sample(ctx, tx, where, reply)
		case named.kind == container:
			where = where.and("kind = ? AND number = ? AND attempt = ?", container, named.number, named.attempt)
		case named.kind == attempt:
			where = where.and("attempt = ?", named.attempt)
		}
		if named.kind != application {
			var known bool
			all := where.and("kind BETWEEN ? AND ?", attempt, container)
			if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM things`+all.String()+`)`, all.args...).Scan(&known); err != nil || !known {
				return cmp.Or[error](err, unknown)
			}
		}
		if r.GetFailed() {
			where, order = where.and("note > 0 AND note = ?", failed), "number"
		} else {
			where = where.and("kind BETWEEN ? AND ?", attempt, container)
		}
		return showPage(ctx, tx, r, where, order, reply)
	})
}

func parseID(id string) (t thing, err error) {
	switch word, _, _ := strings.Cut(id, "_"); word {
	case "appattempt":
		t.kind = attempt
	case "container":
		t.kind = container
	}
	return check.ID("id", id, func(id string) (thing, error) {
		err := t.identify(id)
		return t, err
	})
}

func showPage(ctx context.Context, tx *sql.Tx, r *weftv1.ShowHistoryRequest, where conditions, order string, reply *weftv1.ShowHistoryReply) error {
	var last showKey
	if r.GetPage() != "" {
		if err := parsePage(r.GetPage(), &last); err != nil {
			return err
		}
		values := map[string]any{"cluster": last.App.Cluster, "app": last.App.Number, "kind": last.Kind, "number": last.Number}
		var args []any
		for column := range strings.SplitSeq(order, ", ") {
			args = append(args, values[column])
		}
		where = where.and(fmt.Sprintf("(%s) > (?%s)", order, strings.Repeat(", ?", len(args)-1)), args...)
	}
	left, bytes := cmp.Or(r.GetLimit(), check.MaxShown), 0
	return eachThing(ctx, tx, where, order, func(t *thing) error {
		if left == 0 || bytes >= fullPage {
			reply.More, reply.NextPage = true, pageOf(last)
			return errEnough
		}
		last, left, bytes = showKey{t.app, t.kind, t.number}, left-1, bytes+proto.Size(t.start)+proto.Size(t.finish)
		t.appendTo(reply)
		return nil
	})
}

func eachThing(ctx context.Context, tx *sql.Tx, where conditions, order string, visit func(*thing) error) error {
	return eachRow(ctx, tx, `SELECT `+thingColumns+` FROM things`+where.String()+` ORDER BY `+order, where.args, func(rows *sql.Rows) error {
		t, err := scanThing(rows)
		if err != nil {
			return err
		}
		return visit(&t)
	})
}

func (t *thing) appendTo(reply *weftv1.ShowHistoryReply) {
	if t.kind == attempt {
		reply.Attempts = append(reply.Attempts, t.asAttempt())
		return
	}
	start, finish := t.asContainer()
	reply.Containers = append(reply.Containers, &weftv1.ContainerHistoryData{Start: start, Finish: finish})
}

func sample(ctx context.Context, tx *sql.Tx, app conditions, reply *weftv1.ShowHistoryReply) error {
	chosen := map[key]*thing{}
	choose := func(where conditions, most int) error {
		return eachThing(ctx, tx, where, fmt.Sprint("number DESC LIMIT ", most), func(t *thing) error {
			chosen[t.key] = t
			return nil
		})
	}
	stride := max((reply.GetSummary().GetTotals().GetContainers()+sampleSpread-1)/sampleSpread, 1)
	err := cmp.Or(choose(app.and("kind = ?", attempt), sampleEach), choose(app.and("kind = ? AND number % ? = 0", container, stride), 2*sampleSpread))
	for _, n := range []note{outlived, master, failed} {
		err = cmp.Or(err, choose(app.and("note > 0 AND note = ?", n), sampleEach))
	}
	for _, t := range slices.SortedFunc(maps.Values(chosen), func(a, b *thing) int { return cmp.Compare(a.number, b.number) }) {
		switch finish := t.finish.(type) {
		case *weftv1.ContainerFinishData:
			finish.Diagnostics = fmt.Sprintf("%.*s", sampleDiagnostics, finish.GetDiagnostics())
		case *weftv1.ApplicationAttemptFinishData:
			finish.Diagnostics = fmt.Sprintf("%.*s", sampleDiagnostics, finish.GetDiagnostics())
		}
		t.appendTo(reply)
	}
	return err
}

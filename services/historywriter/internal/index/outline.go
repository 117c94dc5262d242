package index

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// fullPart is the size in bytes at which a part of an outline takes no further container.
	fullPart           = 128 << 10
	outlineDiagnostics = 200

	// eachCluster lets SQLite find an application by its number alone, without reading them all.
	eachCluster = `WITH RECURSIVE c(id) AS (SELECT min(cluster) FROM apps UNION ALL
		SELECT (SELECT min(cluster) FROM apps WHERE cluster > id) FROM c WHERE id IS NOT NULL) SELECT id FROM c`
)

// outlineKey is where a part of an application's outline starts: after one of its things, which at first is the application.
type outlineKey = showKey

// Outline answers a request that has been checked.
func (x *Index) Outline(ctx context.Context, r *weftv1.OutlineHistoryRequest) (*weftv1.OutlineHistoryReply, error) {
	var from outlineKey
	where := outlineFilter(r)
	if r.GetPage() != "" {
		if err := parsePage(r.GetPage(), &from); err != nil {
			return nil, err
		}
		where = where.and("(cluster, app) >= (?, ?)", from.App.Cluster, from.App.Number)
	}
	reply, bytes := new(weftv1.OutlineHistoryReply), 0
	return reply, transact(ctx, x.readers, func(tx *sql.Tx) error {
		reader := &transaction{ctx: context.WithoutCancel(ctx), tx: tx, statements: map[string]*sql.Stmt{}}
		query := `SELECT cluster, app, iif(status, '', totals) FROM apps` + where.String() + ` ORDER BY cluster, app`
		return eachRow(reader.ctx, tx, query, where.args, func(rows *sql.Rows) error {
			var cluster, number int64
			var version string
			if err := cmp.Or(ctx.Err(), unreadable(rows.Scan(&cluster, &number, &version))); err != nil {
				return err
			}
			at := outlineKey{App: ids.App{Cluster: cluster, Number: int32(number)}}
			if at.App == from.App {
				at = from
			}
			for more := true; more; {
				if bytes >= fullPage {
					reply.More, reply.NextPage = true, pageOf(at)
					return errEnough
				}
				part, err := x.outlinePart(reader, at, version, r.GetDetailedType())
				if err != nil {
					return err
				}
				sent, saved := withTags(part.outline, r.GetTagPrefixes())
				reply.Applications, bytes = append(reply.Applications, sent), bytes+part.bytes-saved
				at, more = part.last, part.more
			}
			return nil
		})
	})
}

func outlineFilter(r *weftv1.OutlineHistoryRequest) conditions {
	where := filter(&weftv1.ListHistoryRequest{User: r.GetUser(), Name: r.GetName()}).and("+started IS NOT NULL")
	if len(r.GetNumbers()) > 0 {
		list, _ := json.Marshal(r.GetNumbers()) // it has only numbers
		where = where.and("cluster IN ("+eachCluster+") AND app IN (SELECT value FROM json_each(?))", string(list))
	}
	if r.GetLive() {
		where = where.and("status = 0")
	}
	if r.GetLiveSinceMs() != 0 {
		where = where.and("(+status = 0 OR started + duration >= ?)", r.GetLiveSinceMs())
	}
	return where
}

// withTags returns an outline with only the tags that have one of the prefixes, and how many bytes that saves.
// The original is shared with other replies, and is left as it is.
func withTags(o *weftv1.ApplicationOutline, prefixes []string) (_ *weftv1.ApplicationOutline, saved int) {
	if len(prefixes) == 0 || len(o.GetTags()) == 0 {
		return o, 0
	}
	var tags []string
	for _, tag := range o.GetTags() {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(tag, prefix) }) {
			tags = append(tags, tag)
		} else {
			saved += len(tag)
		}
	}
	return &weftv1.ApplicationOutline{
		Cluster: o.GetCluster(), Number: o.GetNumber(), Name: o.GetName(), Type: o.GetType(), User: o.GetUser(), Queue: o.GetQueue(),
		Priority: o.GetPriority(), Tags: tags, Dependencies: o.GetDependencies(), SubmittedMs: o.GetSubmittedMs(), FinishedMs: o.GetFinishedMs(),
		FinalStatus: o.GetFinalStatus(), Diagnostics: o.GetDiagnostics(), Containers: o.GetContainers(), Skips: o.GetSkips(),
	}, saved
}

func (x *Index) outlinePart(reader *transaction, at outlineKey, version, detailedType string) (*outlinePart, error) {
	if part := x.outlines.get(at); part != nil && part.version == version && part.detailed == (part.outline.GetType() == detailedType) {
		return part, nil
	}
	app := reader.started(key{app: at.App, kind: application})
	if app == nil {
		return nil, cmp.Or(reader.err, errUnreadable)
	}
	part := &outlinePart{version: version, outline: applicationOutline(app)}
	part.detailed, part.bytes = part.outline.GetType() == detailedType, proto.Size(part.outline)
	if err := part.readContainers(reader, at); err != nil {
		return nil, err
	}
	x.outlines.put(at, part)
	return part, nil
}

func (p *outlinePart) readContainers(reader *transaction, at outlineKey) error {
	const ofApp = ` WHERE cluster = ?1 AND app = ?2`
	query := `SELECT ` + thingColumns + ` FROM things` + ofApp + ` AND (kind, number) > (?3, ?4)`
	if !p.detailed {
		query += ` AND kind = ?3 AND number IN (SELECT min(number) FROM things` + ofApp + ` AND kind = ?3
			UNION ALL SELECT number FROM things INDEXED BY live_by_app` + ofApp + ` AND node IS NOT NULL)`
	}
	statement := reader.prepare(query + ` ORDER BY kind, number`)
	if reader.err != nil {
		return reader.err
	}
	rows, err := statement.QueryContext(reader.ctx, at.App.Cluster, int64(at.App.Number), int64(max(at.Kind, container)), at.Number)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if p.bytes >= fullPart {
			p.more = true
			break
		}
		t, err := scanThing(rows)
		if err != nil {
			return err
		}
		p.add(&t)
	}
	return rows.Err()
}

func (p *outlinePart) add(t *thing) {
	p.last = outlineKey{t.app, t.kind, t.number}
	if data, skipped := t.start.(*weftv1.TaskSkipData); skipped {
		o := &weftv1.SkipOutline{Place: data.GetPlace(), SkippedMs: data.GetSkippedAt().AsTime().UnixMilli(), Cause: cut(data.GetCause())}
		p.outline.Skips, p.bytes = append(p.outline.Skips, o), p.bytes+proto.Size(o)
		return
	}
	o := containerOutline(t)
	p.outline.Containers, p.bytes = append(p.outline.Containers, o), p.bytes+proto.Size(o)
}

func cut(text string) string { return fmt.Sprintf("%.*s", outlineDiagnostics, text) }

func applicationOutline(t *thing) *weftv1.ApplicationOutline {
	start, finish := t.asApplication().GetStart(), t.asApplication().GetFinish()
	o := &weftv1.ApplicationOutline{
		Cluster: t.app.Cluster, Number: t.app.Number, Name: start.GetName(), Type: start.GetType(), User: start.GetUser(),
		Queue: cmp.Or(finish.GetFinalQueue(), start.GetQueue()), Priority: start.GetPriority(), Tags: start.GetTags(), Dependencies: start.GetDependencies(),
		SubmittedMs: start.GetStartedAt().AsTime().UnixMilli(), FinishedMs: finish.GetFinishedAt().AsTime().UnixMilli(), FinalStatus: finish.GetFinalStatus(),
	}
	if o.GetFinalStatus() != weftv1.FinalStatus_SUCCEEDED {
		o.Diagnostics = cut(finish.GetDiagnostics())
	}
	return o
}

func containerOutline(t *thing) *weftv1.ContainerOutline {
	start, finish := t.asContainer()
	o := &weftv1.ContainerOutline{
		AskId: start.GetAskId(), AskIndex: start.GetAskIndex(), Node: start.GetNode(),
		MemoryMib: start.GetResources().GetMemoryMib(), Vcores: start.GetResources().GetVcores(),
		StartedMs: start.GetStartedAt().AsTime().UnixMilli(), FinishedMs: finish.GetFinishedAt().AsTime().UnixMilli(),
		ExitStatus: finish.GetExitStatus(), Replaced: finish.GetReplaced(), PeakMemoryBytes: finish.GetPeakMemoryBytes(), CpuMs: finish.GetCpuMs(),
	}
	if o.GetExitStatus() < 0 {
		o.Diagnostics = cut(finish.GetDiagnostics())
	}
	return o
}

package client

import (
	"context"
	"math"
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// OutlineHistory returns the gist of many applications with their containers, in the order of their ids. It is for tools
// that poll thousands. One whose start retention has taken is left out.
func (c *Client) OutlineHistory(ctx context.Context, q history.OutlineQuery) (apps []history.Outline, _ error) {
	request := &weftv1.OutlineHistoryRequest{
		Numbers: q.Numbers, User: string(q.User), Name: q.Name, Live: q.Live, DetailedType: q.DetailedType, TagPrefixes: q.TagPrefixes,
	}
	if !q.LiveSince.IsZero() {
		request.LiveSinceMs = q.LiveSince.UnixMilli()
	}
	var sent []*weftv1.ApplicationOutline
	for more := true; more; {
		var reply weftv1.OutlineHistoryReply
		if err := c.conn.Call(ctx, "history-outline", request, &reply); err != nil {
			return nil, err
		}
		sent, more, request.Page = append(sent, reply.GetApplications()...), reply.GetMore(), reply.GetNextPage()
	}
	apps = make([]history.Outline, 0, len(sent))
	for _, p := range sent {
		app, err := outlineFromProto(p)
		if err != nil {
			return nil, badReply(err)
		}
		// An application stays as it was in its first part. If it had ended by then, so had all its containers.
		if len(apps) == 0 || apps[len(apps)-1].ID != app.ID {
			apps = append(apps, app)
		}
		last := &apps[len(apps)-1]
		last.Containers = appendContainers(last.Containers, p.GetContainers())
		for _, skip := range p.GetSkips() {
			last.Skips = append(last.Skips, history.SkipOutline{Place: int(skip.GetPlace()), SkippedAt: fromMillis(skip.GetSkippedMs()), Cause: skip.GetCause()})
		}
	}
	return apps, nil
}

func outlineFromProto(p *weftv1.ApplicationOutline) (app history.Outline, err error) {
	app = history.Outline{
		ID: ids.App{Cluster: p.GetCluster(), Number: p.GetNumber()}, Name: p.GetName(), Type: p.GetType(), User: ids.User(p.GetUser()),
		Queue: p.GetQueue(), Priority: p.GetPriority(), Tags: p.GetTags(), SubmittedAt: fromMillis(p.GetSubmittedMs()), FinishedAt: fromMillis(p.GetFinishedMs()),
		FinalStatus: status.Final(weftv1.FinalStatus_Value_name[int32(p.GetFinalStatus())]), Diagnostics: p.GetDiagnostics(),
	}
	app.Dependencies, err = history.DependenciesFromProto(p.GetDependencies())
	return app, err
}

func appendContainers(list []history.ContainerOutline, sent []*weftv1.ContainerOutline) []history.ContainerOutline {
	list = slices.Grow(list, len(sent))
	for _, p := range sent {
		list = append(list, history.ContainerOutline{
			Ask: ids.Ask(p.GetAskId()), Index: int(p.GetAskIndex()), Node: ids.Node(p.GetNode()),
			Memory: resource.Memory(p.GetMemoryMib()), VCores: resource.Cores(math.Round(p.GetVcores() * float64(resource.Core))),
			StartedAt: fromMillis(p.GetStartedMs()), FinishedAt: fromMillis(p.GetFinishedMs()), ExitStatus: status.Exit(p.GetExitStatus()),
			Diagnostics: p.GetDiagnostics(), Replaced: p.GetReplaced(), PeakMemoryBytes: p.GetPeakMemoryBytes(), CPUMillis: p.GetCpuMs(),
		})
	}
	return list
}

// fromMillis takes 0 for no time.
func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

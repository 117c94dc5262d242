package client

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// ListHistory returns one page of the applications in history, live or ended.
func (c *Client) ListHistory(ctx context.Context, f history.Filter) (history.List, error) {
	request, err := listRequest(f)
	if err != nil {
		return history.List{}, err
	}
	var reply weftv1.ListHistoryReply
	if err := c.conn.Call(ctx, "history-list", request, &reply); err != nil {
		return history.List{}, err
	}
	applications, err := each(reply.GetApplications(), summaryFromProto)
	return history.List{Applications: applications, NextPage: reply.GetNextPage()}, err
}

func listRequest(f history.Filter) (*weftv1.ListHistoryRequest, error) {
	order, known := weftv1.ListHistoryRequest_Order_value[strings.ToUpper(string(f.Order))]
	if !known && f.Order != "" {
		return nil, apierr.New(apierr.Invalid, "order", "must be newest, name, user, queue, duration, containers or vcore_seconds, not %.80q", f.Order)
	}
	r := &weftv1.ListHistoryRequest{
		User: string(f.User), Queue: f.Queue, Name: f.Name, Tag: f.Tag, Since: rpc.Timestamp(f.Since), Until: rpc.Timestamp(f.Until),
		Order: weftv1.ListHistoryRequest_Order(order), Reverse: f.Reverse, Partial: f.Partial, Limit: f.Limit, Page: f.Page,
	}
	for _, s := range f.Statuses {
		value, known := weftv1.FinalStatus_Value_value[strings.ToUpper(string(s))]
		if !known {
			return nil, apierr.New(apierr.Invalid, "status", "must be UNDEFINED, SUCCEEDED, FAILED, KILLED or ENDED, not %.80q", s)
		}
		r.Statuses = append(r.Statuses, weftv1.FinalStatus_Value(value))
	}
	return r, nil
}

// ShowHistory returns one page of attempts and containers, with the application that they belong to.
func (c *Client) ShowHistory(ctx context.Context, s history.Selection) (*history.Detail, error) {
	request := &weftv1.ShowHistoryRequest{Id: s.ID, Node: string(s.Node), Failed: s.Failed, Sample: s.Sample, Limit: s.Limit, Page: s.Page}
	var reply weftv1.ShowHistoryReply
	err := c.conn.Call(ctx, "history-show", request, &reply)
	if err != nil {
		return nil, err
	}
	d := &history.Detail{NextPage: reply.GetNextPage()}
	if reply.GetSummary() != nil {
		summary, err := summaryFromProto(reply.GetSummary())
		if err != nil {
			return nil, err
		}
		d.Application, d.Totals = summary.Application, summary.Totals
	}
	if d.Attempts, err = each(reply.GetAttempts(), attemptHistory); err != nil {
		return nil, err
	}
	d.Containers, err = each(reply.GetContainers(), containerHistory)
	return d, err
}

// HistoryUsage returns what containers have held, those that still run included: by time, group, user and queue,
// with nothing for a period in which nothing was held. It counts only the records that history still has.
func (c *Client) HistoryUsage(ctx context.Context, q history.UsageQuery) ([]history.Usage, error) {
	sums, _, err := c.historyUsage(ctx, q, false)
	return sums, err
}

// MonthlyUsage is [Client.HistoryUsage] for each month of UTC, from totals that outlast the records.
// The query has no App, and either no Edges or two, each of which is the start of a month.
func (c *Client) MonthlyUsage(ctx context.Context, q history.UsageQuery) (history.Months, error) {
	sums, since, err := c.historyUsage(ctx, q, true)
	return history.Months{Usage: sums, Since: since}, err
}

func (c *Client) historyUsage(ctx context.Context, q history.UsageQuery, byMonth bool) (sums []history.Usage, since time.Time, err error) {
	request := &weftv1.HistoryUsageRequest{
		ByUser: q.ByUser, ByGroup: q.ByGroup, ByQueue: q.ByQueue, ByMonth: byMonth, User: string(q.User), Group: q.Group, Queue: q.Queue,
	}
	if q.App != (ids.App{}) {
		request.ApplicationId = q.App.String()
	}
	for _, edge := range q.Edges {
		request.Edges = append(request.Edges, timestamppb.New(edge))
	}
	var reply weftv1.HistoryUsageReply
	if err := c.conn.Call(ctx, "history-usage", request, &reply); err != nil {
		return nil, since, err
	}
	if (byMonth || q.ByGroup || q.Group != "") && !reply.GetKnowsAccounting() {
		return nil, since, apierr.New(apierr.Conflict, "", "the cluster's history writer knows neither months nor groups; upgrade it")
	}
	sums = []history.Usage{}
	for _, r := range reply.GetRows() {
		sums = append(sums, history.Usage{
			From: rpc.Time(r.GetFrom()), To: rpc.Time(r.GetTo()), User: ids.User(r.GetUser()), Queue: r.GetQueue(),
			ContainerSeconds: r.GetContainerSeconds(), MemoryMiBSeconds: r.GetMemoryMibSeconds(), VCoreSeconds: r.GetVcoreSeconds(), GPUSeconds: r.GetGpuSeconds(),
			Group: r.GetGroup(), CPUSeconds: r.GetCpuSeconds(), MeasuredVCoreSeconds: r.GetMeasuredVcoreSeconds(),
			PeakMemoryMiBSeconds: r.GetPeakMemoryMibSeconds(), MeasuredMemoryMiBSeconds: r.GetMeasuredMemoryMibSeconds(),
		})
	}
	return sums, rpc.Time(reply.GetTotalsSince()), nil
}

func summaryFromProto(p *weftv1.HistorySummary) (s history.Summary, err error) {
	t := p.GetTotals()
	s.Totals = history.Totals{
		Containers: t.GetContainers(), Running: t.GetRunning(), Failed: t.GetFailed(),
		MemoryMiBSeconds: t.GetMemoryMibSeconds(), VCoreSeconds: t.GetVcoreSeconds(), CPUMillis: t.GetCpuMs(),
		NodeLocal: t.GetNodeLocal(), RackLocal: t.GetRackLocal(), OffRack: t.GetOffRack(),
		AskedMemoryMiB: t.GetAskedMemoryMib(), PeakMemoryMiB: t.GetPeakMemoryMib(),
	}
	copy(s.Totals.MemoryTenths[:], t.GetMemoryTenths())
	if live := p.GetSoFar(); live != nil {
		s.SoFar = &history.SoFar{Queue: live.GetQueue(), VCoreSeconds: live.GetVcoreSeconds()}
	}
	if s.Application, err = applicationHistory(p.GetApplication()); err == nil {
		s.Application.ID, err = ids.ParseApp(p.GetId())
	}
	return s, err
}

func applicationHistory(p *weftv1.ApplicationHistoryData) (history.ApplicationHistoryData, error) {
	var start, finish weftv1.HistoryRecord
	if p.GetStart() != nil {
		start.Data = &weftv1.HistoryRecord_ApplicationStart{ApplicationStart: p.GetStart()}
	}
	if p.GetFinish() != nil {
		finish.Data = &weftv1.HistoryRecord_ApplicationFinish{ApplicationFinish: p.GetFinish()}
	}
	s, startErr := history.FromProto(&start)
	f, finishErr := history.FromProto(&finish)
	return history.NewApplicationHistoryData(s.ApplicationStart, f.ApplicationFinish), cmp.Or(startErr, finishErr)
}

func attemptHistory(p *weftv1.ApplicationAttemptHistoryData) (history.ApplicationAttemptHistoryData, error) {
	var start, finish weftv1.HistoryRecord
	if p.GetStart() != nil {
		start.Data = &weftv1.HistoryRecord_AttemptStart{AttemptStart: p.GetStart()}
	}
	if p.GetFinish() != nil {
		finish.Data = &weftv1.HistoryRecord_AttemptFinish{AttemptFinish: p.GetFinish()}
	}
	s, startErr := history.FromProto(&start)
	f, finishErr := history.FromProto(&finish)
	return history.NewApplicationAttemptHistoryData(s.AttemptStart, f.AttemptFinish), cmp.Or(startErr, finishErr)
}

func containerHistory(p *weftv1.ContainerHistoryData) (history.ContainerHistoryData, error) {
	var start, finish weftv1.HistoryRecord
	if p.GetStart() != nil {
		start.Data = &weftv1.HistoryRecord_ContainerStart{ContainerStart: p.GetStart()}
	}
	if p.GetFinish() != nil {
		finish.Data = &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: p.GetFinish()}
	}
	s, startErr := history.FromProto(&start)
	f, finishErr := history.FromProto(&finish)
	return history.NewContainerHistoryData(s.ContainerStart, f.ContainerFinish), cmp.Or(startErr, finishErr)
}

func each[P, T any](sent []P, read func(P) (T, error)) (list []T, err error) {
	list = make([]T, len(sent))
	for i, p := range sent {
		if list[i], err = read(p); err != nil {
			return nil, badReply(err)
		}
	}
	return list, nil
}

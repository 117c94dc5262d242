package client

import (
	"context"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/internal/rpc"
)

// ReadHistory makes the client a [history.Source], for [history.Subscribe] and [history.Load].
func (c *Client) ReadHistory(ctx context.Context, q history.Query, wait time.Duration) (history.Page, error) {
	request := &weftv1.ReadHistoryRequest{Cursor: q.After, FromStart: q.FromStart && q.After == "", WaitMs: rpc.Millis(wait)}
	if q.After == "" && !q.Since.IsZero() {
		request.Since, request.FromStart = rpc.Timestamp(q.Since), false
	}
	for _, kind := range q.Kinds {
		request.Kinds = append(request.Kinds, string(kind))
	}
	if q.App != (ids.App{}) {
		request.ApplicationId = q.App.String()
	}
	var reply weftv1.ReadHistoryReply
	if err := c.conn.Call(ctx, "history-read", request, &reply); err != nil {
		return history.Page{}, err
	}
	page := history.Page{Cursor: reply.GetCursor(), More: reply.GetMore()}
	for _, sent := range reply.GetRecords() {
		record, err := history.FromProto(sent)
		if err != nil {
			return history.Page{}, badReply(err)
		}
		page.Records = append(page.Records, record)
	}
	return page, nil
}

// ListHistory returns one page of the applications in history, live or ended.
func (c *Client) ListHistory(ctx context.Context, f history.Filter) (history.List, error) {
	request, err := f.Proto()
	if err != nil {
		return history.List{}, err
	}
	var reply weftv1.ListHistoryReply
	if err := c.conn.Call(ctx, "history-list", request, &reply); err != nil {
		return history.List{}, err
	}
	return history.ListFromProto(&reply)
}

// ShowHistory returns one page of attempts and containers, with the application that they belong to.
func (c *Client) ShowHistory(ctx context.Context, s history.Selection) (*history.Detail, error) {
	var reply weftv1.ShowHistoryReply
	if err := c.conn.Call(ctx, "history-show", s.Proto(), &reply); err != nil {
		return nil, err
	}
	return history.DetailFromProto(&reply)
}

// HistoryUsage returns what containers have held, those that still run included.
func (c *Client) HistoryUsage(ctx context.Context, q history.UsageQuery) ([]history.Usage, error) {
	var reply weftv1.UsageReply
	if err := c.conn.Call(ctx, "history-usage", q.Proto(), &reply); err != nil {
		return nil, err
	}
	return history.UsageFromProto(&reply), nil
}

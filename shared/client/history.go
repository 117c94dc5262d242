package client

import (
	"context"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// ReadHistory makes the client a [history.Source], for [history.Subscribe] and [history.Load].
func (c *Client) ReadHistory(ctx context.Context, q history.Query, wait time.Duration) (history.Page, error) {
	return c.readHistory(ctx, "history-read", q, wait)
}

func (c *Client) readHistory(ctx context.Context, op string, q history.Query, wait time.Duration) (history.Page, error) {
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
	if err := c.conn.Call(ctx, op, request, &reply); err != nil {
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

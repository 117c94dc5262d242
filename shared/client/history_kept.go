package client

import (
	"context"
	"errors"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
)

// KeptHistory is a source for all the records of one application, from its start or a cursor. Where history has
// dropped some, it reads the copy that an application whose submission has Keep has beside its files.
func (c *Client) KeptHistory() history.Source { return keptHistory{c} }

type keptHistory struct{ *Client }

func (k keptHistory) ReadHistory(ctx context.Context, q history.Query, wait time.Duration) (history.Page, error) {
	page, err := k.Client.ReadHistory(ctx, q, wait)
	lacksStart := err == nil && q.After == "" && (len(page.Records) == 0 || page.Records[0].ApplicationStart == nil)
	if !errors.Is(err, apierr.Stale) && !lacksStart {
		return page, err
	}
	kept, keptErr := k.readHistory(ctx, "kept-history", q, wait)
	if errors.Is(keptErr, apierr.NotFound) || errors.Is(keptErr, apierr.Stale) {
		return page, err
	}
	return kept, keptErr
}

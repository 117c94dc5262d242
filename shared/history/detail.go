package history

import (
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// Selection chooses attempts and containers. It needs ID or Node.
type Selection struct {
	ID     string   // an application's; an attempt's, for it and the containers granted in it; or a container's
	Node   ids.Node // the containers that are on it now
	Failed bool     // only containers that have failed

	// Sample asks, in place of pages, for enough of an application to draw: its last 200 attempts, about 1,000
	// containers that are evenly spread, and up to 200 each of masters, failures, and containers that were live
	// when an attempt failed. Diagnostics are cut to 200 characters.
	Sample bool

	Limit int32  // of attempts and containers together, up to 5,000, which is the default
	Page  string // the NextPage of the one before
}

// Proto returns the selection as it is sent.
func (s Selection) Proto() *weftv1.ShowHistoryRequest {
	return &weftv1.ShowHistoryRequest{Id: s.ID, Node: string(s.Node), Failed: s.Failed, Sample: s.Sample, Limit: s.Limit, Page: s.Page}
}

// Detail is a page of attempts and containers. For a node it has no application and no totals.
type Detail struct {
	Report
	Totals   Totals `json:"totals"`
	NextPage string `json:"next_page,omitempty"`
}

// DetailFromProto reads a page as it is sent.
func DetailFromProto(p *weftv1.ShowHistoryReply) (d *Detail, err error) {
	d = &Detail{NextPage: p.GetNextPage()}
	if p.GetSummary() != nil {
		summary, err := summaryFromProto(p.GetSummary())
		if err != nil {
			return nil, err
		}
		d.Application, d.Totals = summary.Application, summary.Totals
	}
	d.Attempts, err = each(p.GetAttempts(), func(a *weftv1.ApplicationAttemptHistoryData) (ApplicationAttemptHistoryData, error) {
		return merge(a.GetStart(), attemptStart, a.GetFinish(), attemptFinish, NewApplicationAttemptHistoryData)
	})
	if err != nil {
		return nil, err
	}
	d.Containers, err = each(p.GetContainers(), func(c *weftv1.ContainerHistoryData) (ContainerHistoryData, error) {
		return merge(c.GetStart(), containerStart, c.GetFinish(), containerFinish, NewContainerHistoryData)
	})
	return d, err
}

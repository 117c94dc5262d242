package check

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// MaxShown is the most attempts and containers on one page.
const MaxShown = 5000

// MaxPeriods is the most that one request for sums may have.
const MaxPeriods = 2000

const (
	maxListed      = 1000
	maxOutlined    = 100_000
	maxTagPrefixes = 10
	maxEdges       = MaxPeriods + 1
)

// ListHistory checks a request for a list.
func ListHistory(r *weftv1.ListHistoryRequest) error {
	if r.GetSince() != nil && r.GetUntil() != nil && r.GetUntil().AsTime().Before(r.GetSince().AsTime()) {
		return apierr.New(apierr.Invalid, "until", "is before since")
	}
	return cmp.Or(
		between("limit", r.GetLimit(), 0, maxListed), name("name", r.GetName()), Time("since", r.GetSince()), Time("until", r.GetUntil()),
		known("order", weftv1.ListHistoryRequest_Order_name, int32(r.GetOrder())),
		Each("statuses", r.GetStatuses(), func(s weftv1.FinalStatus_Value) error { return known("", weftv1.FinalStatus_Value_name, int32(s)) }),
	)
}

// OutlineHistory checks a request for outlines.
func OutlineHistory(r *weftv1.OutlineHistoryRequest) error {
	switch {
	case len(r.GetNumbers()) > maxOutlined:
		return apierr.New(apierr.Limit, "numbers", "there are %d, and the limit is %d", len(r.GetNumbers()), maxOutlined)
	case len(r.GetTagPrefixes()) > maxTagPrefixes:
		return apierr.New(apierr.Limit, "tag_prefixes", "there are %d, and the limit is %d", len(r.GetTagPrefixes()), maxTagPrefixes)
	}
	return name("name", r.GetName())
}

// ShowHistory checks a request for attempts and containers, but for the form of its id.
func ShowHistory(r *weftv1.ShowHistoryRequest) error {
	switch {
	case (r.GetId() == "") == (r.GetNode() == ""):
		return apierr.New(apierr.Invalid, "id", "give either id or node")
	case r.GetNode() != "" && (r.GetFailed() || r.GetSample()):
		return apierr.New(apierr.Invalid, "node", "goes with neither failed nor sample")
	case r.GetSample() && (r.GetFailed() || r.GetPage() != "" || r.GetLimit() != 0):
		return apierr.New(apierr.Invalid, "sample", "goes with none of failed, limit and page")
	}
	return between("limit", r.GetLimit(), 0, MaxShown)
}

// Usage checks a request for sums, but for the form of its id.
func Usage(r *weftv1.HistoryUsageRequest) error {
	edges := r.GetEdges()
	switch {
	case r.GetApplicationId() != "" && (r.GetByUser() || r.GetByQueue() || r.GetByGroup() || r.GetByMonth() || r.GetUser()+r.GetQueue()+r.GetGroup() != ""):
		return apierr.New(apierr.Invalid, "application_id", "goes with none of user, queue, group, by_user, by_queue, by_group and by_month")
	case r.GetByMonth() && len(edges) > 2:
		return apierr.New(apierr.Invalid, "edges", "with by_month, give two or none")
	case len(edges) == 1:
		return apierr.New(apierr.Invalid, "edges", "a period needs two")
	}
	for i, edge := range edges[:min(len(edges), maxEdges)] {
		field := fmt.Sprintf("edges[%d]", i)
		if err := Time(field, edge); err != nil {
			return err
		}
		if i > 0 && edge.AsTime().Before(edges[i-1].AsTime()) {
			return apierr.New(apierr.Invalid, field, "is before the one before it")
		}
		if at := edge.AsTime(); r.GetByMonth() && !at.Equal(time.Date(at.Year(), at.Month(), 1, 0, 0, 0, 0, time.UTC)) {
			return apierr.New(apierr.Invalid, field, "with by_month, must be the start of a month in UTC")
		}
	}
	return atMost("edges", len(edges), maxEdges, "entries")
}

// Time checks one that may be missing.
func Time(field string, t *timestamppb.Timestamp) error {
	if t != nil && !t.IsValid() {
		return apierr.New(apierr.Invalid, field, "must be a time from the year 1 to 9999")
	}
	return nil
}

func known(field string, names map[int32]string, value int32) error {
	if names[value] == "" {
		return apierr.New(apierr.Invalid, field, "has no value %d", value)
	}
	return nil
}

package check_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/shared/apierr"
)

const earlier, later = `"2026-01-01T00:00:00Z"`, `"2026-01-02T00:00:00Z"`

// year10000 is a time that protobuf can carry, and JSON cannot.
func year10000() *timestamppb.Timestamp {
	return timestamppb.New(time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC))
}

func TestListHistory(t *testing.T) {
	r := ruleOf(t, check.ListHistory)
	r.accepts(``, `"since": `+later, `"since": `+later+`, "until": `+later, `"order": "VCORE_SECONDS", "statuses": ["UNDEFINED", "ENDED"]`)
	r.refuses(`"since": `+later+`, "until": `+earlier, "until", "before since")
	r.from(0, "limit", `"limit": %d`)
	r.upTo(1000, "limit", `"limit": %d`)
	r.name("name", `"name": "%s"`)
	r.refuses(`"order": 64`, "order", "no value 64")
	r.refuses(`"statuses": ["FAILED", 64]`, "statuses[1]", "no value 64")
	apitest.WantRefusal(t, check.ListHistory(&weftv1.ListHistoryRequest{Since: year10000()}), apierr.Invalid, "since", "year 1 to 9999")
	apitest.WantRefusal(t, check.ListHistory(&weftv1.ListHistoryRequest{Until: year10000()}), apierr.Invalid, "until", "year 1 to 9999")
}

func TestShowHistory(t *testing.T) {
	r := ruleOf(t, check.ShowHistory)
	r.accepts(`"node": "a", "limit": 1`, `"id": "a", "failed": true`, `"id": "a", "sample": true`)
	r.refuses(``, "id", "either id or node")
	r.refuses(`"id": "a", "node": "b"`, "id", "either id or node")
	r.refuses(`"node": "a", "failed": true`, "node", "neither failed nor sample")
	r.refuses(`"node": "a", "sample": true`, "node", "neither failed nor sample")
	for _, other := range []string{`"failed": true`, `"limit": 1`, `"page": "a"`} {
		r.refuses(`"id": "a", "sample": true, `+other, "sample", "goes with none of")
	}
	r.from(0, "limit", `"id": "a", "limit": %d`)
	r.upTo(5000, "limit", `"id": "a", "limit": %d`)
}

func TestUsage(t *testing.T) {
	r := ruleOf(t, check.Usage)
	r.accepts(``, `"application_id": "a"`, `"user": "a", "by_queue": true, "edges": [`+earlier+`, `+later+`]`)
	for _, other := range []string{`"user": "a"`, `"queue": "a"`, `"by_user": true`, `"by_queue": true`} {
		r.refuses(`"application_id": "a", `+other, "application_id", "goes with none of")
	}
	r.refuses(`"edges": [`+earlier+`]`, "edges", "needs two")
	r.refuses(`"edges": [`+later+`, `+earlier+`]`, "edges[1]", "before the one before it")
	now := timestamppb.Now()
	err := check.Usage(&weftv1.HistoryUsageRequest{Edges: []*timestamppb.Timestamp{now, year10000()}})
	apitest.WantRefusal(t, err, apierr.Invalid, "edges[1]", "year 1 to 9999")
	apitest.WantLimit(t, 2001, apierr.Limit, "edges", func(n int) error {
		return check.Usage(&weftv1.HistoryUsageRequest{Edges: slices.Repeat([]*timestamppb.Timestamp{now}, n)})
	})
}

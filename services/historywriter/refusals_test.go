package historywriter

import (
	"testing"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/shared/apierr"
)

func TestBadQueriesNameTheirField(t *testing.T) {
	c := servicetest.Start(t)
	c.Config.Index = t.TempDir()
	// With no accounts, the auditors' stream is the first one itself.
	c.Run(New(c.Config, c.Core, c.Edge, host.Audit{Conn: c.Core.Conn, JS: c.Core.JS}, host.NewMonitor(), zap.NewNop()).Run)
	ann := c.User("ann")
	ann.WantMalformedRefused(t, []string{"history-show"}, []string{"history-read", "history-list", "history-outline", "history-usage"})
	for _, tc := range []struct{ op, body, field, text string }{
		{"history-read", `{"application_id": "*"}`, "application_id", "*"},
		{"history-read", `{"cursor": "-1"}`, "cursor", "-1"},
		{"history-list", `{"limit": 1001}`, "limit", "1000"},
		{"history-show", `{"id": "a", "node": "b"}`, "id", "either id or node"},
		{"history-show", `{"id": "nonsense"}`, "id", "nonsense"},
		{"history-usage", `{"edges": ["2026-01-02T00:00:00Z", "2026-01-01T00:00:00Z"]}`, "edges[1]", "before"},
		{"history-usage", `{"by_month": true, "edges": ["2026-01-01T00:00:00Z", "2026-02-01T00:00:00+01:00"]}`, "edges[1]", "start of a month"},
		{"history-usage", `{"by_month": true, "application_id": "application_1_0001"}`, "application_id", "by_month"},
	} {
		apitest.WantRefusal(t, ann.Send(tc.op, "%s", tc.body), apierr.Invalid, tc.field, tc.text)
	}
}

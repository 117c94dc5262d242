package api

import (
	"net/http"
	"time"
)

func (s apiScene) checkSharesAndStorage() {
	// The fifth task fits in the cluster, but on neither node, so no queue has its room.
	s.bo.expect("5 5 5 0 0 0 0 0 0 0", "/api/v1/queues", "queues.*.fair_share.vcores", "queues.*.owed.vcores")
	s.bo.expect("ann 1 1", "/api/v1/queues?users=true", "queues.*.users.*.name", "queues.*.users.*.apps", "queues.*.users.*.share")

	s.admin.want("GET /api/v1/windows", http.StatusOK, `{"windows":[]}`)
	s.MustRun("node", "drain", "node1", "--at", time.Now().Add(48*time.Hour).Format(time.RFC3339), "--for", "1h", "--reason", "firmware", "--allow-unlimited")
	s.bo.expect("firmware node1", "/api/v1/windows", "windows.*.reason", "windows.*.nodes.*")
	s.bo.expect("1", "/api/v1/nodes/node1", "window.number")
	s.MustRun("node", "window", "cancel", "1")

	s.ann.want("GET /api/v1/files", http.StatusOK, `"`+s.good+`":`)
	s.admin.want("GET /api/v1/files?user=ann", http.StatusOK, s.good)
	s.admin.expect("ann", "/api/v1/files?limit=1&offset=1", "holdings.*.user")
	s.admin.want("GET /api/v1/files?offset=99", http.StatusOK, `"holdings":[]`)
	s.admin.want("GET /api/v1/files?limit=1001", http.StatusBadRequest, "at most 1000")
	s.bo.expect("ann b.o 0", "/api/v1/files", "users.*.user", "total_holdings")
	s.bo.want("GET /api/v1/files?user=ann", http.StatusForbidden, "only an admin")
}

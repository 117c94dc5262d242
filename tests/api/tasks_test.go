package api

import "net/http"

func (s apiScene) checkTasks() {
	failed, live := "/api/v1/apps/"+s.failed, "/api/v1/apps/"+s.live
	s.ann.expect("FAILED 1 1 false", failed+"/tasks", "tasks.*.state", "tasks.*.tries", "tasks.*.containers.*.exit_status", "command.*")
	s.bo.expect("FAILED true", failed+"/tasks", "tasks.*.state", "outline", "command.*")
	s.ann.expect("RUNNING WAITING 5", live+"/tasks?offset=3&limit=2", "tasks.*.state", "matches")
	s.ann.expect("1 5 4", live+"/tasks?state=WAITING", "matches", "counts.total", "counts.running")
	s.ann.expect("0", live+"/tasks?retried=true&lost=true&search=1", "matches")
	s.ann.want("GET "+live+"/tasks?state=NAPPING", http.StatusBadRequest, "SKIPPED")
	s.ann.want("GET "+live+"/tasks?search=%ff", http.StatusBadRequest, "UTF-8")
	s.bo.expect("live RUNNING 1", live+"/pipeline", "stages.*.name", "stages.*.state", "stages.*.tasks.waiting")
	s.bo.want("GET "+live+"/progress", http.StatusOK, `"progress":null`)
	s.bo.want("GET "+live+"?partial=true", http.StatusOK, `"name":"live"`)
}

package queueimport

import "strings"

const (
	noJSONRules = "rules in JSON are not read; write them under `placement`"
	inTime      = "Weft waits for a time, not for a number of heartbeats; see locality_wait"
	noHeartbeat = "Weft places containers as room comes free, not at heartbeats"
	noPriority  = "each application gives its own priority, and a queue has one max_priority for all users but its admins"
	oldKey      = "YARN ignores it too; the keys are acl_submit_applications and acl_administer_queue"
)

// unusedKeys says why a key has no counterpart, by a piece of what follows the queue's name. The first match counts.
var unusedKeys = []struct{ piece, reason string }{
	{"auto-create-child-queue", noAutoCreation},
	{"auto-queue-creation", noAutoCreation},
	{"leaf-queue-template", noAutoCreation},
	{"maximum-applications", "Weft holds applications back (max_apps), and does not refuse them by their number in a queue"},
	{"queue-max-application", "Weft holds applications back (max_apps), and does not refuse them by their number in a queue"},
	{"max-parallel-apps", noUserApps},
	{"minimum-user-limit-percent", "a user's limit (user_max) is fixed, and does not shrink as more users come"},
	{"user-settings.", "users have no weights"},
	{"user-limit-factor", "it applies only to a leaf, and only where none of its own is given"},
	{"maximum-am-resource-percent", "it applies only to a leaf, and only where none of its own is given"},
	{"maximum-allocation", noContainerLimit},
	{"default-application-lifetime", "a queue has only a maximum lifetime, which is also the default"},
	{"default-node-label-expression", "a queue has no default partition; its applications must name one"},
	{"accessible-node-labels.", "the queue has no access to that label, or this is no setting of a label"},
	{"resource-calculator", "Weft always counts every resource, and compares dominant shares"},
	{"locality", inTime},
	{"per-node-heartbeat", noHeartbeat},
	{"schedule-asynchronously", noHeartbeat},
	{"multi-node", noHeartbeat},
	{"mapping-rule-json", noJSONRules},
	{"priority-mappings", noPriority},
	{"max_priority", noPriority},
	{"application-priority", noPriority},
	{"ordering-policy.", "fair and fifo take no options"},
	{"priority", "queues have no priorities, only minimums and weights"},
	{"intra-queue-preemption", "Weft preempts between queues, not within one"},
	{"reservations-continue-look-all-nodes", "a container that has reserved a node always takes another that frees first"},
	{"reserv", noReservations},
	{"fail-fast", "a queue that is removed drains, so recovery never meets a missing one"},
	{"acl_submit_jobs", oldKey},
	{"acl_administer_jobs", oldKey},
	{"acl_administer_queues", oldKey},
}

func (c *capacity) reportUnused() {
	listed := map[string]bool{}
	for _, q := range c.queues {
		listed[q.path] = true
	}
	for name, p := range c.byName {
		if !p.used {
			c.leaveOut(&p.setting, "%s", whyUnused(name, listed))
		}
	}
}

func whyUnused(name string, listed map[string]bool) string {
	key, ok := strings.CutPrefix(name, prefix)
	if !ok {
		return "it is no setting of the capacity scheduler's queues"
	}
	ofQueue := strings.HasPrefix(key, "root.")
	for whole, end := key, 0; ofQueue; {
		dot := strings.IndexByte(whole[end:], '.')
		if dot < 0 || !listed[whole[:end+dot]] {
			break
		}
		end += dot + 1
		key = whole[end:]
	}
	first, _, deeper := strings.Cut(key, ".")
	for _, known := range unusedKeys {
		// Beneath a queue, a piece after a dot belongs to a child, which is not listed.
		if strings.Contains(first+".", known.piece) || !ofQueue && strings.Contains(key, known.piece) {
			return known.reason
		}
	}
	if ofQueue && deeper {
		return "its queue is in no `queues` list, so YARN ignores it too"
	}
	return unknown
}

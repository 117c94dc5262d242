package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
)

// MaxProblem is the most bytes in which a node may say why it is unhealthy.
const MaxProblem = 1024

// The diagnostics of containers that were lost through a crash, on a node that did not expire. The engine knows
// them by these words, which every version of the node manager uses.
const (
	Rebooted   = "lost: its machine was restarted"
	KeeperDied = "lost: its keeper, the process that holds it on its node, died"
)

// Lost reports whether a container's end says that its node lost it. A node begins all such diagnostics with one word.
func Lost(exit status.Exit, diagnostics string) bool {
	return exit == status.ExitAborted && strings.HasPrefix(diagnostics, "lost: ")
}

const maxDrainTimeout = 365 * 24 * time.Hour

// Health checks what a node says of itself: why it is unhealthy, and its version.
func Health(problem, version string) error {
	return cmp.Or(atMost("problem", len(problem), MaxProblem, "bytes"), name("weft_version", version))
}

// DrainNode checks a drain.
func DrainNode(r *weftv1.DrainNodeRequest) error {
	if r.GetNoTimeout() && (r.TimeoutMs != nil || r.GetWindow() != nil) {
		return apierr.New(apierr.Invalid, "no_timeout", "cannot go with timeout_ms or a window")
	}
	if r.GetWindow() == nil {
		return cmp.Or(between("timeout_ms", r.GetTimeoutMs(), 0, maxDrainTimeout.Milliseconds()), name("reason", r.GetReason()))
	}
	if r.GetNode() != "" || r.TimeoutMs != nil || r.GetReason() != "" {
		return apierr.New(apierr.Invalid, "window", "has its own nodes, timeout_ms and reason, so leave out the request's")
	}
	return Under("window", Window(r.GetWindow()))
}

// NodeSettings checks what an admin lays over a node's own capacity and labels.
func NodeSettings(s *weftv1.NodeSettings) error {
	removed := map[string]string{}
	for _, key := range s.GetRemovedAttributes() {
		removed[key] = "removed"
	}
	for _, key := range slices.Sorted(maps.Keys(s.GetAttributes())) {
		if removed[key] != "" {
			return apierr.New(apierr.Invalid, "removed_attributes", "%.80q cannot be both set and removed", key)
		}
	}
	return cmp.Or(Under("capacity", Resources(s.GetCapacity())), Labels(s.GetPartition(), s.GetAttributes()), attributes(removed))
}

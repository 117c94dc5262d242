package queues

import (
	"slices"
	"strings"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
)

// maxAccountingGroup bounds the bytes of the names, which every container's start record repeats.
const maxAccountingGroup = 512

// AccountingGroup returns what a caller's work is accounted to: all their groups, sorted and joined by commas.
// No group is a user's first, so to choose one would be a guess, and to count the work for each would charge it twice.
func AccountingGroup(s *state.State, caller *journalpb.Caller) string {
	groups := slices.Clone(caller.GetGroups())
	for name, group := range s.Config.GetGroups() {
		if slices.Contains(group.GetUsers(), caller.GetUser()) {
			groups = append(groups, name)
		}
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	bytes := -1
	for i, name := range groups {
		bytes += 1 + len(name)
		if bytes > maxAccountingGroup {
			groups = append(groups[:i], "…")
			break
		}
	}
	return strings.Join(groups, ",")
}

package session

import (
	"context"
	"maps"
	"slices"
	"strings"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
)

// blacklist sums up YARN's additions and removals, since Weft takes only the whole list.
type blacklist struct {
	places map[string]bool
	serial uint64
	unsent bool // the cluster has an earlier session's
}

func (s *Session) updateBlacklist(ctx context.Context, changes *hadooppb.AllocateRequest_Blacklist) error {
	if len(changes.GetAdditions())+len(changes.GetRemovals()) == 0 && !s.blacklist.unsent {
		return nil
	}
	places := map[string]bool{}
	maps.Copy(places, s.blacklist.places)
	for _, place := range changes.GetAdditions() {
		places[place] = true
	}
	for _, place := range changes.GetRemovals() {
		delete(places, place)
	}
	if places["*"] {
		return ipc.Throw(ipc.BadBlacklist, "* cannot be blacklisted; name hosts or racks")
	}
	s.blacklist.serial++
	list := &weftv1.Blacklist{Serial: s.blacklist.serial}
	for _, place := range slices.Sorted(maps.Keys(places)) {
		if strings.HasPrefix(place, "/") {
			list.Racks = append(list.Racks, s.view.Rack(place))
		} else {
			list.Hosts = append(list.Hosts, s.view.NodesOn(place)...)
		}
	}
	err := s.change(ctx, &weftv1.AllocateRequest{Blacklist: list})
	if err == nil {
		s.blacklist.places, s.blacklist.unsent = places, false
	}
	return err
}

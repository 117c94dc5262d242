package check

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/weftrm/weft/shared/history"
)

func (t *trial) recordsComeInPairs() {
	kinds := map[string]string{}
	for _, r := range t.History {
		id, kind := subject(r)
		if strings.Contains(kinds[fmt.Sprint(id)], kind) {
			t.broken(History, "the %s of %s is in history twice", strings.TrimSpace(kind), id)
			continue
		}
		kinds[fmt.Sprint(id)] += kind
	}
	for _, id := range slices.Sorted(maps.Keys(kinds)) {
		if kinds[id] != "start finish" {
			t.broken(History, "%s has the records %q", id, kinds[id])
		}
	}
}

func subject(r history.Record) (id fmt.Stringer, kind string) {
	const start, finish = "start ", "finish"
	switch {
	case r.ApplicationStart != nil:
		return r.ApplicationStart.ID, start
	case r.ApplicationFinish != nil:
		return r.ApplicationFinish.ID, finish
	case r.AttemptStart != nil:
		return r.AttemptStart.ID, start
	case r.AttemptFinish != nil:
		return r.AttemptFinish.ID, finish
	case r.ContainerStart != nil:
		return r.ContainerStart.ID, start
	case r.ContainerFinish != nil:
		return r.ContainerFinish.ID, finish
	}
	return nil, "unknown"
}

func (t *trial) readersAgree() {
	if t.FollowErr != nil {
		t.broken(History, "a subscriber was refused: %v", t.FollowErr)
	}
	for i, r := range t.Followed[:min(len(t.Followed), len(t.History))] {
		if !reflect.DeepEqual(r, t.History[i]) {
			t.broken(History, "a subscriber got %v as record %d, which is now %v", r, i, t.History[i])
			break
		}
	}
	if len(t.Followed) != len(t.History) || t.Mirrored != len(t.History) {
		t.broken(History, "it has %d records, a subscriber got %d, and auditors have %d", len(t.History), len(t.Followed), t.Mirrored)
	}
}

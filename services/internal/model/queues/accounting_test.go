package queues

import (
	"strings"
	"testing"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

func TestWorkIsAccountedToAllOfAUsersGroups(t *testing.T) {
	s := &state.State{Config: &weftv1.QueueConfig{Groups: map[string]*weftv1.Group{"bio": {Users: []string{"ann"}}, "ops": {Users: []string{"ann", "bo"}}}}}
	long := strings.Repeat("a", maxAccountingGroup-len(",bio"))
	for want, caller := range map[string]*journalpb.Caller{
		"":              {User: "cy"},
		"ads,bio,ops":   {User: "ann", Groups: []string{"ops", "ads"}},
		long + ",bio,…": {User: "ann", Groups: []string{long}},
	} {
		if got := AccountingGroup(s, caller); got != want {
			t.Errorf("%v has %q, want %q", caller, got, want)
		}
	}
}

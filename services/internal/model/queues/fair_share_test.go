package queues

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

func TestRoomIsDividedByMinimumsWeightsAndWants(t *testing.T) {
	type v = state.Vector // memory, vcores and GPUs
	plain, capacity := v{1200, 1200}, v{1200, 1200, 4}
	wants := func(weight float64, minimum, more v) *claim {
		return &claim{want: want{more: more}, weight: weight, min: minimum}
	}
	for name, c := range map[string]struct {
		claims []*claim
		want   []v
	}{
		"by weight":               {[]*claim{wants(3, v{}, plain), wants(1, v{}, plain)}, []v{{900, 900}, {300, 300}}},
		"by weights far apart":    {[]*claim{wants(1e6, v{}, v{200, 200}), wants(1e-3, v{}, plain)}, []v{{200, 200}, {1000, 1000}}},
		"what one leaves is lent": {[]*claim{wants(1, v{}, v{100, 100}), wants(1, v{}, plain), wants(1, v{}, plain)}, []v{{100, 100}, {550, 550}, {550, 550}}},
		"a minimum comes first":   {[]*claim{wants(1, v{0, 1000}, plain), wants(9, v{}, plain)}, []v{{1000, 1000}, {200, 200}}},
		"and is not added on top": {[]*claim{wants(1, v{0, 300}, plain), wants(1, v{}, plain)}, []v{{600, 600}, {600, 600}}},
		"by dominant resource":    {[]*claim{wants(1, v{}, v{1200, 600}), wants(1, v{}, v{600, 1200})}, []v{{800, 400}, {400, 800}}},
		"others go on when GPUs run out": {
			[]*claim{wants(1, v{}, v{40, 40, 4}), wants(1, v{}, v{40, 40, 4}), wants(1, v{}, plain)}, []v{{20, 20, 2}, {20, 20, 2}, {1160, 1160}},
		},
		"minimums in a resource that is not wanted": {[]*claim{wants(1, v{0, 0, 2}, plain), wants(1, v{0, 0, 2}, plain)}, []v{{600, 600}, {600, 600}}},
		"what is held comes before what waits": {
			[]*claim{{want: want{v{500, 100}, v{500, 1000}}, weight: 1}, wants(1, v{}, plain)}, []v{{600, 300}, {600, 600}},
		},
	} {
		if got := (divider{partition: &state.Partition{Capacity: capacity}}).divide(c.claims, capacity); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// crowded is one node of 12 GiB, which the queue a fills. Both a and b want more.
func crowded(t *testing.T, halfLife time.Duration) *state.State {
	root := &weftv1.QueueSpec{HalfLifeMs: halfLife.Milliseconds(), Queues: []*weftv1.QueueSpec{{Name: "a"}, {Name: "b"}}}
	events := []*journalpb.Event{
		{Kind: &journalpb.Event_QueuesApplied{QueuesApplied: &journalpb.QueuesApplied{Config: &weftv1.QueueConfig{Root: root}}}},
		{Kind: &journalpb.Event_NodeRegistered{NodeRegistered: &journalpb.NodeRegistered{Name: "n", Capacity: []int64{12288, 12288}}}},
	}
	for i, queue := range []string{"root.a", "root.b"} {
		app, submission := int32(i+1), uuid.New()
		events = append(events,
			&journalpb.Event{Kind: &journalpb.Event_AppSubmitted{AppSubmitted: &journalpb.AppSubmitted{App: app, User: "ann", Queue: queue, Submission: submission[:]}}},
			&journalpb.Event{Kind: &journalpb.Event_AppAdmitted{AppAdmitted: &journalpb.AppAdmitted{App: app}}},
			&journalpb.Event{Kind: &journalpb.Event_AttemptStarted{AttemptStarted: &journalpb.AttemptStarted{App: app}}},
			&journalpb.Event{Kind: &journalpb.Event_AskAdded{AskAdded: &journalpb.AskAdded{App: app, Ask: 1, Count: 2, Size: []int64{12288, 12288}}}})
	}
	s := state.New()
	for _, event := range append(events, &journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{App: 1, Ask: 1, Container: 1}}}) {
		if _, err := s.Apply(event); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestPastUseLowersAQueuesFairShare(t *testing.T) {
	for _, c := range []struct {
		halfLife, after time.Duration
		want            int64
	}{
		{0, time.Hour, 12288 / 2},
		{time.Hour, 0, 12288 / 2},
		{time.Hour, time.Hour, 12288 / 52}, // a past use of a half divides its weight by 51
	} {
		s := crowded(t, c.halfLife)
		shares := FairShares(s, c.after, s.Partitions[0])
		a, b := shares[s.Queue("root.a")].Amount[state.VCores], shares[s.Queue("root.b")].Amount[state.VCores]
		if a != c.want || a+b < 12287 {
			t.Errorf("after %v with a half-life of %v, the shares are %d and %d, want %d and the rest", c.after, c.halfLife, a, b, c.want)
		}
	}
}

package state_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// bytesEach returns the heap that a state holds for each live container, when asks are for perAsk of them.
// Each ask has a command and three hosts, and no update has been committed.
func bytesEach(tb testing.TB, containers, perAsk int) float64 {
	const nodes, apps = 1000, 100
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before, s := heap(), state.New()
	apply := func(event *journalpb.Event) {
		data, _ := proto.Marshal(event) // so that it holds its own strings, as one from the journal does
		event = new(journalpb.Event)
		if err := proto.Unmarshal(data, event); err != nil {
			tb.Fatal(err)
		}
		if _, err := s.Apply(event); err != nil {
			tb.Fatal(err)
		}
	}
	node := func(i int) string { return fmt.Sprint("node", i%nodes) }
	for i := range nodes {
		apply(&journalpb.Event{Kind: &journalpb.Event_NodeRegistered{NodeRegistered: &journalpb.NodeRegistered{Name: node(i)}}})
	}
	for app := int32(1); app <= apps; app++ {
		id := uuid.New()
		apply(&journalpb.Event{Kind: &journalpb.Event_AppSubmitted{AppSubmitted: &journalpb.AppSubmitted{App: app, Submission: id[:], Queue: "root.default"}}})
		apply(&journalpb.Event{Kind: &journalpb.Event_AttemptStarted{AttemptStarted: &journalpb.AttemptStarted{App: app}}})
		for i := range containers / apps {
			ask := int64(1 + i/perAsk)
			if i%perAsk == 0 {
				apply(&journalpb.Event{Kind: &journalpb.Event_AskAdded{AskAdded: &journalpb.AskAdded{
					App: app, Ask: ask, Count: int32(perAsk), Size: []int64{1024, 1000}, Hosts: []string{node(i), node(i + 1), node(i + 2)},
					Launch: &weftv1.Launch{Command: []string{"./map", fmt.Sprint("/data/part-", i)}},
				}}})
			}
			apply(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{
				App: app, Container: int64(i + 1), Ask: ask, Node: int32(i % nodes),
			}}})
		}
	}
	defer runtime.KeepAlive(s)
	return float64(heap()-before) / float64(containers)
}

func TestAContainerTakesUnderAKibibyte(t *testing.T) {
	if got := bytesEach(t, 50_000, 1); got >= 1024 {
		t.Fatalf("with an ask each, a container takes %.0f bytes", got)
	}
}

func BenchmarkMillionContainers(b *testing.B) {
	for _, perAsk := range []int{1, 1000} {
		b.Run(fmt.Sprint("per_ask=", perAsk), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(bytesEach(b, 1_000_000, perAsk), "B/container")
			}
		})
	}
}

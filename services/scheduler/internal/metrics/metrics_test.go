package metrics

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
)

// rig is an engine with the metrics of a term. The test's goroutine plays the leader.
type rig struct {
	testing.TB
	*Term
	state    *state.State
	engine   *engine.Engine
	registry *prometheus.Registry
	now      state.Clock

	requests int           // in the last scrape
	longest  time.Duration // of those
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, state: state.New(), registry: prometheus.NewRegistry(), now: state.Clock{Wall: time.UnixMilli(1)}}
	r.Term = NewTerm(r.state, zap.NewNop())
	t.Cleanup(r.Expose(r.registry))
	r.engine = engine.New(r.state, nil, engine.Config{LaunchExpiry: time.Hour, Emitted: r.Counts.Note})
	if err := r.engine.Lead(r.now, 1); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) do(command *journalpb.Command) {
	r.Helper()
	if refusal := r.engine.Handle(r.now, command).GetError(); refusal != nil {
		r.Fatal(refusal)
	}
	for more := true; more; r.engine.Take() {
		more = r.engine.Schedule(r.now, 1000)
	}
}

func (r *rig) node(name, partition string) {
	r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{Node: name, Request: &weftv1.RegisterNodeRequest{
		MachineId: uuid.NewString(), Incarnation: 1, Partition: partition, Capacity: &weftv1.Resources{MemoryMib: 1024, Vcores: 1},
	}}}})
}

func (r *rig) queues(n int) {
	root := new(weftv1.QueueSpec)
	for i := range n {
		root.Queues = append(root.Queues, &weftv1.QueueSpec{Name: fmt.Sprint("q", i)})
	}
	r.do(&journalpb.Command{Kind: &journalpb.Command_ApplyQueues{ApplyQueues: &journalpb.ApplyQueues{
		Caller: &journalpb.Caller{Admin: true}, Config: &weftv1.QueueConfig{Root: root}, Version: r.state.ConfigVersion,
	}}})
}

// app submits an application that makes some asks, of one container each.
func (r *rig) app(queue, partition string, asks int) {
	r.do(&journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
		Caller: &journalpb.Caller{User: fmt.Sprint("u", r.state.LastApp)}, Request: &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Queue: queue, Unmanaged: true},
	}}})
	allocate := &journalpb.Allocate{Target: &journalpb.Target{Cluster: r.state.Cluster, App: int32(r.state.LastApp), Attempt: 1}}
	r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterMaster{RegisterMaster: &journalpb.RegisterMaster{Target: allocate.GetTarget()}}})
	for i := range asks {
		allocate.Asks = append(allocate.Asks, &weftv1.Ask{Id: int64(i + 1), Count: 1, Partition: partition})
	}
	r.do(&journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: allocate}})
}

// scrape returns each series by its name and the values of its labels, and for a histogram its sum.
// It calls between after each request.
func (r *rig) scrape(between func()) map[string]float64 {
	series, done := map[string]float64{}, make(chan struct{})
	var scraper sync.WaitGroup
	defer scraper.Wait()
	scraper.Go(func() {
		defer close(done)
		families, err := r.registry.Gather()
		if err != nil {
			r.Error(err)
		}
		for _, family := range families {
			for _, m := range family.GetMetric() {
				key := family.GetName()
				for _, label := range m.GetLabel() {
					key += " " + label.GetValue()
				}
				series[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
			}
		}
	})
	for r.requests, r.longest = 0, 0; ; r.requests++ {
		select {
		case request := <-r.Requests:
			began := time.Now()
			request.Serve(r.now.Engine)
			r.longest = max(r.longest, time.Since(began))
			between()
		case <-done:
			return series
		}
	}
}

func (r *rig) want(want map[string]float64) map[string]float64 {
	r.Helper()
	series := r.scrape(func() {})
	for key, value := range want {
		if got, ok := series[key]; !ok || got != value {
			r.Errorf("%s is %v (%v), want %v", key, got, ok, value)
		}
	}
	return series
}

func TestAWaitIsCountedOnlyOnceItsGrantIsStored(t *testing.T) {
	r := newRig(t)
	r.app("", "", 2)
	r.now.Engine += 7 * time.Second
	r.node("n", "")
	r.now.Engine += 2 * time.Second
	r.want(map[string]float64{"weft_queue_granted_tasks_total NONE root.default": 0, "weft_queue_wait_seconds task root.default": 0})
	r.Counts.Take().Count()
	r.Counts.Take().Count()
	r.want(map[string]float64{
		"weft_queue_granted_tasks_total NONE root.default": 1, "weft_queue_wait_seconds task root.default": 7,
		"weft_queue_longest_wait_seconds false root": 9, "weft_queue_waiting_containers false root": 1,
	})
}

func TestSchedulingGoesOnDuringAScrapeOfManyAsks(t *testing.T) {
	r := newRig(t)
	r.app("", "", 4*chunkItems)
	r.want(map[string]float64{"weft_queue_waiting_containers true root.default": 4 * chunkItems})
	if r.requests < 4 {
		t.Errorf("the scrape took the state %d times", r.requests)
	}
	series := r.scrape(func() {
		r.queues(r.requests + 1)
		r.app("q0", "", 1)
	})
	if got := series["weft_queue_waiting_containers false root"]; got != 4*chunkItems {
		t.Errorf("with queues and applications coming meanwhile, %v containers wait", got)
	}
}

func TestSeriesAreBounded(t *testing.T) {
	r := newRig(t)
	r.queues(maxShares/20 - 1)
	for i := range 25 {
		r.node(fmt.Sprint("n", i), fmt.Sprint("p", i))
	}
	r.app("q0", "p24", 2)
	shares := 0
	for key := range r.want(map[string]float64{"weft_partitions_unreported": 6, "weft_queue_waiting_containers true root.q0": 1}) {
		if strings.Contains(key, "p24") {
			t.Errorf("an ask has made the series %s", key)
		}
		if strings.HasPrefix(key, "weft_queue_used ") && strings.HasSuffix(key, " vcores") {
			shares++
		}
	}
	if shares != maxShares {
		t.Errorf("%d pairs of a queue and a partition are reported", shares)
	}
}

func TestAScrapeOfABusyLeaderEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		families, err := newRig(t).registry.Gather()
		for _, family := range families {
			if family.GetName() == "weft_nodes" {
				t.Error("the state was read, and never lent")
			}
		}
		if err != nil || len(families) == 0 {
			t.Errorf("got %d families, and %v", len(families), err)
		}
	})
}

func TestLagIsTheAgeOfTheOldestBatchThatHistoryLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		write := func(batch uint64) {
			r.Writes.Begin()
			time.Sleep(time.Second)
			r.Writes.Stored(batch)
		}
		write(1)
		write(2)
		r.Writes.Begin()
		time.Sleep(time.Minute)
		r.want(map[string]float64{"weft_history_lag_seconds": 61, "weft_journal_write_seconds": 2, "weft_journal_write_pending_seconds": 60})
		r.Writes.InHistory(1)
		r.want(map[string]float64{"weft_history_lag_seconds": 60})
		r.Writes.InHistory(2)
		r.want(map[string]float64{"weft_history_lag_seconds": 0})
		for i := range uint64(maxRuns + 5) {
			write(3 + i)
		}
		r.Writes.InHistory(maxRuns + 5)
		r.want(map[string]float64{"weft_history_lag_seconds": 5, "weft_journal_last_batch": maxRuns + 7, "weft_journal_write_pending_seconds": 0})
	})
}

func BenchmarkScrape(b *testing.B) {
	r := newRig(b)
	r.queues(1000)
	for i := range 100 {
		r.app(fmt.Sprint("q", i), "", 10_000)
	}
	for b.Loop() {
		r.scrape(func() {})
	}
	b.ReportMetric(r.longest.Seconds()*1000, "ms/longest-read")
}

package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

func load(tb testing.TB, text string) *scenario.Scenario {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "scenario.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	sc, err := scenario.Load(path)
	if err != nil {
		tb.Fatal(err)
	}
	return sc
}

// Nodes n0 and n2 are in rack r0, so of a's three tasks one is on its host, one in that rack and one elsewhere.
const small = `
nodes: [{name: n, count: 3, racks: 2}]
locality_wait: {node: 0s, rack: 0s}
apps:
  - {name: a, at: 10s, tasks: [{count: 3, hosts: [n0], duration: 30s}]}
  - {name: b, at: 20s, tasks: [{duration: 10s}]}
`

func TestJSON(t *testing.T) {
	r, err := Run(load(t, small), Options{Until: new(20 * time.Second)})
	if err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal(r)
	const none = `"apps":0,"finished":0,"mean_job_s":null,"locality":{"node":0,"rack":0,"any":0}}`
	const want = `{"time_s":20,"utilisation":0.5,"surplus":0,"locality":{"node":1,"rack":1,"any":1},"apps":[` +
		`{"name":"a","queue":"root.default","state":"RUNNING","attempts":1,"started_s":10,"finished_s":null,` +
		`"running":3,"granted":3,"succeeded":0,"preempted":0,"lost":0,"successors":0,"backfilled":0,"timed_out":0,"reason":"","locality":{"node":1,"rack":1,"any":1},"submitted_s":10},` +
		`{"name":"b","queue":"root.default","state":"RUNNING","attempts":1,"started_s":null,"finished_s":null,` +
		`"running":0,"granted":0,"succeeded":0,"preempted":0,"lost":0,"successors":0,"backfilled":0,"timed_out":0,` +
		`"reason":"0 of 3 nodes fit: 3 lack memory (most free 0 MiB, asked 1 GiB)","locality":{"node":0,"rack":0,"any":0},"submitted_s":20}],"refusals":[],` +
		`"mean_job_s":null,"by_size":[{"min_tasks":0,"max_tasks":25,"apps":2,"finished":0,"mean_job_s":null,"locality":{"node":1,"rack":1,"any":1}},` +
		`{"min_tasks":26,"max_tasks":100,` + none + `,{"min_tasks":101,"max_tasks":1000,` + none + `,{"min_tasks":1001,"max_tasks":null,` + none + `]}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestUntil(t *testing.T) {
	for until, want := range map[time.Duration]string{
		0:                "0 0.000 NEW NEW",
		39 * time.Second: "39 0.744 RUNNING RUNNING",
		40 * time.Second: "40 0.750 FINISHED RUNNING",
		time.Hour:        "50 0.667 FINISHED FINISHED",
	} {
		r, err := Run(load(t, small), Options{Until: &until})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%v %.3f %s %s", r.Time, r.Utilisation, r.Apps[0].State, r.Apps[1].State); got != want {
			t.Errorf("until %s: got %s, want %s", until, got, want)
		}
	}
}

func TestProgress(t *testing.T) {
	var got []Progress
	_, err := Run(load(t, small), Options{Progress: func(p Progress) { got = append(got, p) }})
	want := []Progress{{0, 0}, {10 * time.Second, 0}, {20 * time.Second, 0}, {40 * time.Second, 3}, {50 * time.Second, 4}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestScenariosThatNeverEnd(t *testing.T) {
	const node = "nodes: [{name: n}]\napps:\n"
	for text, line := range map[string]int{
		node + "  - tasks: [{count: endless, duration: 1s}]":                             3,
		node + "  - tasks: [{count: endless, every: 1s, duration: forever}]":             3,
		node + "  - tasks: [{count: endless, every: 1s, duration: 0s}]":                  3,
		node + "  - tasks: [{count: 200, duration: 8760h}]":                              0,
		node + "  - tasks: [{count: endless, duration: 1s}]\n  - {at: 1m, master: {}}\n": 3,
	} {
		_, err := Run(load(t, text), Options{})
		if e, ok := errors.AsType[*yamlfile.Error](err); !ok || e.Line != line {
			t.Errorf("%s: got %v, want a refusal of line %d", text, err, line)
		}
		wantError(t, text, err, "give --until")
	}
}

func TestABacklogLongerThanTheLimitOnAsks(t *testing.T) {
	r, err := Run(load(t, "nodes: [{}]\napps: [{tasks: [{count: endless, every: 1ms, duration: 1m}]}]"), Options{Until: new(2 * time.Minute)})
	if err != nil || r.Apps[0].State != "RUNNING" || r.Apps[0].Granted != 3 {
		t.Errorf("got %+v, %v", r, err)
	}
}

// Each task makes itself opportunistic, is evicted for the other, and is asked for again.
func TestTasksThatChaseEachOther(t *testing.T) {
	s := newSim(load(t, `
nodes: [{name: n}]
apps: [{tasks: [{count: 2, duration: 1m, resizes: [{after: 1s, opportunistic: true}]}]}]`), newBare())
	s.maxStall = 100
	if err := s.run(nil); !errors.Is(err, errCircles) {
		t.Errorf("got %v", err)
	}
}

// generous adds a container to every ask.
type generous struct{ *bare }

func (g generous) handle(now time.Duration, command *journalpb.Command) (*journalpb.Outcome, []*journalpb.Event, error) {
	for _, ask := range command.GetAllocate().GetAsks() {
		ask.Count++
	}
	return g.bare.handle(now, command)
}

func TestMastersCountSurplus(t *testing.T) {
	sc := load(t, "nodes: [{count: 9}]\napps: [{count: 2, tasks: [{count: 3, duration: 1s}]}]")
	r, err := newSim(sc, generous{newBare()}).runAndReport(Options{})
	if err != nil || r.Surplus != 2 {
		t.Errorf("got %+v, %v; want a surplus of 2", r, err)
	}
}

// BenchmarkLargestGang waits for a gang's room to come free a container at a time.
func BenchmarkLargestGang(b *testing.B) {
	sc := load(b, `nodes: [{count: 10000}]
apps:
  - {tasks: [{count: 10000, every: 1ms, duration: 20s}, {count: 10000, at: 15s, duration: 20s}]}
  - {at: 12s, tasks: [{count: 10000, gang: true, duration: 1s}]}`)
	for b.Loop() {
		if _, err := Run(sc, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkMillionTasks(b *testing.B) {
	for name, apps := range map[string]string{
		"together":  "{count: 100, master: {}, tasks: [{count: 10000, duration: 30s}]}",
		"staggered": "{count: 100, every: 7ms, master: {}, tasks: [{count: 10000, every: 13ms, duration: 30s}]}",
	} {
		b.Run(name, func(b *testing.B) {
			sc := load(b, "nodes: [{count: 50000, racks: 100, resources: {memory: 8G, vcores: 8}}]\napps: ["+apps+"]")
			for b.Loop() {
				if _, err := Run(sc, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

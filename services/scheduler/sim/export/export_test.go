package export

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/scheduler/sim"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

var (
	small = resource.Size{Memory: 1000, VCores: 500}
	now   = at(100)
)

func at(seconds int) time.Time { return time.Unix(1_700_000_000+int64(seconds), 0) }

// past is a history that is hard to bring about on a cluster. Its containers are made as they are read.
type past struct {
	testing.TB
	config *weftv1.QueueConfig
	nodes  []client.Node
	apps   []history.Summary
	each   []func(i int) history.ContainerHistoryData
}

func newPast(t testing.TB, queues string) *past {
	return &past{TB: t, config: configOf(t, queues), nodes: []client.Node{
		{Name: "n", State: status.NodeRunning, Capacity: resource.Size{Memory: 1000 * resource.GiB, VCores: 500 * resource.Core}},
	}}
}

func configOf(t testing.TB, text string) *weftv1.QueueConfig {
	var d queuefile.Document
	if err := yamlfile.Decode("queues", []byte(text), &d); err != nil {
		t.Fatal(err)
	}
	config, err := d.Config("queues")
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func (p *past) Nodes(context.Context) ([]client.Node, error) { return p.nodes, nil }

func (p *past) QueueConfig(context.Context) (*weftv1.QueueConfig, error) {
	return proto.CloneOf(p.config), nil
}

func (p *past) ListHistory(_ context.Context, f history.Filter) (history.List, error) {
	from, to, next := pageOf(f.Page, int(f.Limit), len(p.apps))
	return history.List{Applications: p.apps[from:to], NextPage: next}, nil
}

func (p *past) ShowHistory(_ context.Context, s history.Selection) (*history.Detail, error) {
	id, err := ids.ParseApp(s.ID)
	from, to, next := pageOf(s.Page, 5000, int(p.apps[id.Number-1].Totals.Containers))
	d := &history.Detail{NextPage: next}
	for i := from; i < to; i++ {
		d.Containers = append(d.Containers, p.each[id.Number-1](i))
	}
	return d, err
}

func pageOf(page string, limit, all int) (from, to int, next string) {
	from, _ = strconv.Atoi(page)
	to = min(from+limit, all)
	if to < all {
		next = strconv.Itoa(to)
	}
	return from, to, next
}

// many adds an application that runs from 10 s to 90 s.
func (p *past) many(queue string, n int, each func(int) history.ContainerHistoryData) *history.ApplicationHistoryData {
	id := ids.App{Cluster: 1, Number: int32(len(p.apps) + 1)}
	p.each, p.apps = append(p.each, each), append(p.apps, history.Summary{Totals: history.Totals{Containers: int64(n)}, Application: history.NewApplicationHistoryData(
		history.NewApplicationStartData(id, "", "", "ann", queue, at(10), at(10)),
		history.NewApplicationFinishData(id, at(90), "", status.Succeeded, status.AppFinished),
	)})
	return &p.apps[len(p.apps)-1].Application
}

func (p *past) app(queue string, containers ...history.ContainerHistoryData) *history.ApplicationHistoryData {
	return p.many(queue, len(containers), func(i int) history.ContainerHistoryData { return containers[i] })
}

func ran(from, to int, exit status.Exit) history.ContainerHistoryData {
	return history.ContainerHistoryData{
		Start:  &history.ContainerStartData{Resources: small, Node: "n", StartedAt: at(from)},
		Finish: &history.ContainerFinishData{FinishedAt: at(to), ExitStatus: exit},
	}
}

// load exports, and reads the file as `weft sim` does. Each phrase must be in the file.
func (p *past) load(phrases ...string) *scenario.Scenario {
	p.Helper()
	var text bytes.Buffer
	if _, err := Write(p.Context(), &text, p, history.Filter{}, now); err != nil {
		p.Fatal(err)
	}
	path := filepath.Join(p.TempDir(), "day.yaml")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		p.Fatal(err)
	}
	sc, err := scenario.Load(path)
	if err != nil {
		p.Fatalf("%v in\n%.5000s", err, &text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text.String(), phrase) {
			p.Errorf("%q is not in\n%s", phrase, &text)
		}
	}
	return sc
}

func TestWhatBecomesOfEachContainer(t *testing.T) {
	p := newPast(t, "")
	first, second, lost, running, headless, large := ran(10, 20, 1), ran(21, 90, 0), ran(12, 13, status.ExitAborted), ran(60, 0, 0), ran(0, 5, 0), ran(30, 39, status.ExitPreempted)
	first.Start.Master, second.Start.Master, second.Start.Resources.Memory = true, true, 2000
	lost.Finish.OutputBytes, running.Finish, headless.Start, large.Start.Resources.Memory = -1, nil, nil, 4000
	p.app("root.default", headless, first, ran(11, 21, status.ExitPreempted), lost, ran(12, 19, 1), ran(13, 43, 0), second, ran(22, 72, status.ExitAborted), large)
	p.app("root.default", running).Finish = nil
	p.app("root.default")
	p.app("root.default", ran(1, 2, 0)).Start = nil
	sc := p.load("took their place: 2", "did not run again, and last as long as they ran: 1", "given to one master: 1", "so far: 1",
		"had no container: 1", "containers left out, since retention", "applications left out, since retention")
	var got []string
	for _, a := range sc.Apps {
		got = append(got, fmt.Sprint("master ", a.Request.GetMaster().GetResources().GetMemoryMib(), ", linger ", a.Linger))
		for _, g := range a.Tasks {
			got = append(got, fmt.Sprint(g.Ask.GetResources().GetMemoryMib(), g.Durations))
		}
	}
	if want := []string{"master 2000, linger 18s", "1000 [7s 30s 50s]", "4000 [9s]", "master 0, linger 0s", "1000 [40s]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMasterLingersForAsLongAsMastersRanAfterTheLastTask(t *testing.T) {
	master := func(from, to int) history.ContainerHistoryData {
		c := ran(from, to, 1)
		c.Start.Master = true
		return c
	}
	p := newPast(t, "")
	p.app("root.default", master(10, 70), master(85, 90))                 // it does the work itself, and is tried twice
	p.app("root.default", master(10, 15))                                 // it is killed while it waits for a second attempt
	p.app("root.default", master(10, 30), ran(11, 20, 0), master(80, 90)) // the second attempt has to wait
	p.app("root.default", master(10, 30), ran(11, 90, 0))                 // its task outlives it
	p.app("root.default", ran(11, 20, 0))                                 // it runs outside the cluster
	var got []float64
	for _, a := range p.load().Apps {
		got = append(got, a.Linger.Seconds())
	}
	if want := []float64{65, 5, 20, 0, 70}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEverySettingOfTheQueuesIsKeptButWhoMaySubmit(t *testing.T) {
	const settings = `
preemption: fair
preemption_grace: 0s
shared_partitions: ["a: b"]
masters: 12.5%
locality_wait: {node: 0s}
queues:
  - name: "null"
    weight: 0.000001
    min: 0%
    max: {memory: 1000001M, vcores: 123456789.001, gpu: 0}
    protected: true
    max_apps: 3
    max_lifetime: 90m
    task: {vcores: 0.5}
    partitions: {"<<": {min: 10%}, "~": {max: {gpu: 2}}}
    queues: [{name: "007", policy: fifo, user_max: 30%, locality_wait: {node: 1s, rack: 2500ms}}]
`
	p := newPast(t, settings+"submit: ['@ops']\n")
	p.app("root.null.007", ran(10, 11, 0))
	if got, want := p.load().Queues, configOf(t, settings); !proto.Equal(got, want) {
		t.Errorf("got\n%v, want\n%v", got, want)
	}
}

func TestApplicationsRunThoughTheirQueuesAndNodesAreGone(t *testing.T) {
	p := newPast(t, "shared_partitions: [lent]\nqueues: [{name: merged}, {name: split, queues: [{name: a}, {name: b}]}]")
	var containers []history.ContainerHistoryData
	for _, name := range []string{"gone", "lent", "own"} {
		node, c := p.nodes[0], ran(10, 11, 0)
		node.Name, node.Partition, c.Start.Node = ids.Node(name), name, ids.Node(name)
		if name == "gone" {
			node.State = status.NodeLost
		}
		p.nodes, containers = append(p.nodes, node), append(containers, c)
	}
	for _, queue := range []string{"root.old.x", "root.old.x", "root.merged.y", "root.split"} {
		p.app(queue, containers...)
	}
	p.app("root.merged", containers...).Finish.FinalQueue = "root.split.b"
	sc := p.load("put back with no limits of their own: 1", "the leaf above: 2", "since they are LOST: 1", "has no nodes now: 5", "from the start: 1")
	if tasks := sc.Apps[0].Tasks; len(sc.Nodes) != 3 || len(tasks) != 2 || tasks[0].Count != 2 || tasks[1].Ask.GetPartition() != "own" {
		t.Errorf("got the nodes %v and the tasks %v", sc.Nodes, tasks)
	}
	wantRun := func(want ...string) {
		t.Helper()
		report, err := sim.Run(sc, sim.Options{Check: true})
		if err != nil {
			t.Fatal(err)
		}
		for i, a := range report.Apps {
			if a.Queue != want[i] || a.State != status.AppFinished || a.Succeeded != 3 {
				t.Errorf("got %+v, want it to finish in %s", a, want[i])
			}
		}
	}
	wantRun("root.old.x", "root.old.x", "root.merged", "root.split.a", "root.split.b")

	placed := sc.UseQueues(configOf(t, "placement: [{queue: '{user}'}]\nqueues: [{name: ann}, {name: new, queues: [{name: x}, {name: a}]}, {name: a}, {name: merged}]"))
	wantRun("root.new.x", "root.new.x", "root.merged", "root.ann", "root.ann")
	if placed != 2 {
		t.Errorf("%d applications are left to the placement rules", placed)
	}
}

func TestNamesStayText(t *testing.T) {
	names := []string{"null", "~", "*a", "! x", "a: b # c", "x\"\n  - name: y", `\n'`, " é\t😀 ", "\x00\a\x1b\x7f\u0085\u00a0\u2028\ufeff\ufffe\U0010ffff"}
	p := newPast(t, "")
	for _, name := range names {
		node, c := p.nodes[0], ran(10, 11, 0)
		node.Name, node.Partition, c.Start.Node = ids.Node(name), name, ids.Node(name)
		p.nodes = append(p.nodes, node)
		start := p.app("root.default", c).Start
		start.Name, start.User = name, ids.User(name)
	}
	apps := p.load().Apps
	for i, name := range names {
		if a := apps[i]; a.Name != name || string(a.User) != name || a.Tasks[0].Ask.GetPartition() != name {
			t.Errorf("%q became %+v", name, a)
		}
	}
}

func TestEachApplicationHasANameOfItsOwn(t *testing.T) {
	p, longest := newPast(t, ""), strings.Repeat("x", 256)
	for _, name := range []string{"train", "sh", "sh", "sh-3", "", longest, longest} {
		p.app("root.default", ran(10, 11, 0)).Start.Name = name
	}
	var got []string
	for _, a := range p.load().Apps {
		got = append(got, a.Name)
	}
	want := []string{"train", "sh-2", "application_1_0003", "sh-3", "application_1_0005", "application_1_0006", "application_1_0007"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTooMuchIsRefusedAndNothingIsWritten(t *testing.T) {
	long := ran(0, 1_000_000_000, 0)
	for want, fill := range map[string]func(*past){
		"2000000 containers": func(p *past) { p.many("root.default", MaxContainers+1, nil) },
		"100000 applications": func(p *past) {
			for range MaxApps + 1 {
				p.many("root.default", 1, nil)
			}
		},
		"16 MiB": func(p *past) {
			for range 20_000 {
				p.app("root.default", long).Start.Name = strings.Repeat("\x00", 250)
			}
		},
		"no such application": func(*past) {},
	} {
		p, text := newPast(t, ""), new(bytes.Buffer)
		fill(p)
		if _, err := Write(t.Context(), text, p, history.Filter{}, now); err == nil || !strings.Contains(err.Error(), want) || text.Len() > 0 {
			t.Errorf("got %v and %d bytes, want %q", err, text.Len(), want)
		}
	}
}

func (p *past) varied(containers int) {
	p.many("root.default", containers, func(i int) history.ContainerHistoryData {
		c := ran(10, 10+i%3600, 0)
		c.Finish.FinishedAt = c.Finish.FinishedAt.Add(time.Duration(i%997) * time.Millisecond)
		return c
	})
}

func TestEveryPageIsRead(t *testing.T) {
	p := newPast(t, "")
	p.varied(12_000)
	for range listPage {
		p.varied(1)
	}
	sc := p.load()
	if got := sc.Apps[0].Tasks[0].Durations; len(sc.Apps) != listPage+1 || len(got) != 12_000 || got[11_999] != 1199035*time.Millisecond {
		t.Errorf("got %d applications, and %d tasks in the first", len(sc.Apps), len(got))
	}
}

func BenchmarkExportAMillion(b *testing.B) {
	p := newPast(b, "")
	p.varied(1_000_000)
	for b.Loop() {
		var text bytes.Buffer
		if _, err := Write(b.Context(), &text, p, history.Filter{}, now); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(text.Len())/(1<<20), "MiB")
	}
}

func BenchmarkReplayAMillion(b *testing.B) {
	p := newPast(b, "")
	p.varied(1_000_000)
	for b.Loop() {
		if report, err := sim.Run(p.load(), sim.Options{}); err != nil || report.Apps[0].Succeeded != 1_000_000 {
			b.Fatal(report, err)
		}
	}
}

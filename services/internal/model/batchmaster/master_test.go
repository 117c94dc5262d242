package batchmaster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tasklist"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// model is a cluster that takes each step whole, as it does those of a hosted master. It loses containers, and starts them in any order.
type model struct {
	t      *testing.T
	random *rand.Rand

	checkpoint    []byte
	updates       []Update
	asks          map[ids.Ask]*weftv1.Ask
	waiting, live []Update
	runs          []int // of each task, to its end
}

// failures returns how many of a task's tries fail. Some long runs of tasks all do, so that retries fill a step.
func failures(task int) int { return max(task%23-19, task/700%2) }

func (m *model) view() View {
	return View{Checkpoint: m.checkpoint, Updates: slices.Values(m.updates), Asked: func(id ids.Ask) bool { return m.asks[id] != nil }}
}

func (m *model) take(step Step) {
	if size := proto.Size(&journalpb.Allocate{Asks: step.Asks}); size > 1<<20 {
		m.t.Fatalf("a step has %d bytes", size)
	}
	for _, ask := range step.Asks {
		id := ids.Ask(ask.GetId())
		if m.asks[id] != nil {
			m.t.Fatalf("ask %d is sent again", id)
		}
		m.asks[id] = ask
		for i := range int(ask.GetCount()) {
			m.waiting = append(m.waiting, Update{Kind: Granted, Ask: id, Index: i})
		}
	}
	if step.Checkpoint != nil {
		m.checkpoint, m.updates = step.Checkpoint, nil
	}
}

func (m *model) pick(from *[]Update) Update {
	i, last := m.random.IntN(len(*from)), len(*from)-1
	u := (*from)[i]
	(*from)[i], *from = (*from)[last], (*from)[:last]
	return u
}

func (m *model) advance() {
	if len(m.waiting) > 0 && len(m.live) < 50 {
		u := m.pick(&m.waiting)
		m.live, m.updates = append(m.live, u), append(m.updates, u)
		return
	} else if len(m.live) == 0 {
		return
	}
	u := m.pick(&m.live)
	ask := m.asks[u.Ask]
	own := ask.GetInstances()[u.Index]
	task, _ := strconv.Atoi(own.GetEnv()["WEFT_TASK_INDEX"])
	if files := ask.GetLaunch().GetFiles(); own.GetCommand()[1] != strconv.Itoa(task) || (len(files) > 0) != hasFile(task) || hasFile(task) && files[0].GetName() != strconv.Itoa(task) {
		m.t.Fatalf("task %d got %.40q and the files %v", task, own.GetCommand(), files)
	}
	if m.random.IntN(30) == 0 {
		m.waiting, u.Exit, u.Replaced = append(m.waiting, u), status.ExitAborted, true
	} else {
		m.runs[task]++
		if m.runs[task] <= failures(task) {
			u.Exit = 1
		}
	}
	u.Kind = Completed
	m.updates = append(m.updates, u)
}

func hasFile(task int) bool { return task%101 < 2 }

func TestEveryTryRunsOnceWhateverTheWindow(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			tasks := make([]*weftv1.Task, 1+random.IntN(6000>>(seed/6*2)))
			for i := range tasks {
				tasks[i] = &weftv1.Task{Args: []string{strconv.Itoa(i), strings.Repeat("x", max(random.IntN(300)-298, 0)*100_000)}}
				if hasFile(i) {
					tasks[i].Files = []*weftv1.File{{Name: new(strconv.Itoa(i)), Source: new("file:///f")}}
				}
			}
			list, err := tasklist.Encode(len(tasks), slices.Values(tasks))
			if err != nil {
				t.Fatal(err)
			}
			most := []int32{0, 0, 0, 1, 7, 300}[seed/2]
			batch := &weftv1.Batch{Launch: &weftv1.Launch{Command: []string{"echo"}}, Count: new(int32(len(tasks))), Retries: new(random.Int32N(4)), MaxRunning: &most}
			m := &model{t: t, random: random, asks: map[ids.Ask]*weftv1.Ask{}, runs: make([]int, len(tasks))}
			verdict := m.run(batch, InlineTasks(&journalpb.BatchAdded{Batch: batch, TaskList: list}))
			failed := 0
			for task, runs := range m.runs {
				if runs != 1+min(failures(task), int(batch.GetRetries())) {
					t.Fatalf("task %d ran %d times", task, runs)
				} else if failures(task) > int(batch.GetRetries()) {
					failed++
				}
			}
			want := &weftv1.FinishRequest{FinalStatus: weftv1.FinalStatus_SUCCEEDED}
			if failed > 0 {
				want = Failure("%d of %d tasks failed", failed, len(tasks))
			}
			if !proto.Equal(verdict, want) {
				t.Errorf("got %v, want %v", verdict, want)
			}
		})
	}
}

func (m *model) run(batch *weftv1.Batch, source Source) *weftv1.FinishRequest {
	for {
		plan := Review(batch, m.view(), []int{MinWindow, 100, MaxWindow}[m.random.IntN(3)])
		if !plan.Idle() {
			step, err := plan.Step(source)
			if err != nil {
				m.t.Fatal(err)
			} else if step.Finish != nil {
				return step.Finish
			}
			m.take(step)
		}
		open := len(m.waiting) + len(m.live)
		if most := int(batch.GetMaxRunning()); open == 0 && plan.Idle() || most > 0 && open > most || len(m.waiting) > MaxWindow+2*askTasks {
			m.t.Fatalf("%d tasks wait and %d run", len(m.waiting), len(m.live))
		}
		for range m.random.IntN(1 << m.random.IntN(12)) {
			m.advance()
		}
	}
}

func TestATemplateFillsInEachPlaceholderOnce(t *testing.T) {
	expand, err := Expander(&weftv1.Batch{
		Launch:   &weftv1.Launch{Cwd: new("/base")},
		Template: &weftv1.Instance{Command: []string{"{{{2}}}", "{#}{}", "{{}}"}, Env: map[string]string{"A": "{1}"}, Cwd: new("d/{#}"), Outputs: []string{"{2}.*"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := &weftv1.Instance{
		Command: []string{"{*}", "7{#} *", "{}"}, Env: map[string]string{"A": "{#}", "WEFT_TASK_INDEX": "7"}, Cwd: new("/base/d/7"), Outputs: []string{`\*.*`},
	}
	if got, err := expand(&weftv1.Task{Index: new(int32(7)), Args: []string{"{#}", "*"}}); err != nil || !proto.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"{", "}", "a{1", "{0}", "{-1}", "{+1}", "{a}", "{{1}", "{99999999999}"} {
		if _, err := parseText(bad); err == nil {
			t.Errorf("%q is taken", bad)
		}
	}
}

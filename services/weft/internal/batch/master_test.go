package batch

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
)

var errCrash = errors.New("the master died")

// model keeps the protocol's promises to one application, loses containers, and kills masters at any call.
type model struct {
	t      *testing.T
	random *rand.Rand
	job    plan
	lines  []string

	asks            map[ids.Ask]am.Ask
	waiting, live   []am.Container
	updates         []am.Update
	read, committed int
	checkpoint      []byte
	runs            []int // of each task, to its end
	mostWaiting     int
	mostOpen        int // waiting or live, all of which a larger cluster would run
}

// failures returns how many of a task's tries fail.
func failures(task int) int { return max(task%23-19, 0) }

func (m *model) crash() error {
	if m.random.IntN(40) == 0 {
		return errCrash
	}
	return nil
}

// Seen denies every ask, so that each attempt sends its asks again, and they can be compared.
func (*model) Seen(ids.Ask) bool { return false }

func (*model) Launch(context.Context, ids.Container, launch.Spec) error { return errors.ErrUnsupported }

func (*model) Release(context.Context, ...ids.Container) error { return nil }

func (m *model) Ask(_ context.Context, asks ...am.Ask) error {
	for _, ask := range asks {
		if before, seen := m.asks[ask.ID]; seen {
			if !reflect.DeepEqual(before, ask) {
				m.t.Fatalf("ask %d was sent again with other content", ask.ID)
			}
			continue
		}
		m.asks[ask.ID] = ask
		for i := range ask.Count {
			m.waiting = append(m.waiting, am.Container{Ask: ask.ID, Index: i})
		}
	}
	m.mostWaiting = max(m.mostWaiting, len(m.waiting))
	m.mostOpen = max(m.mostOpen, len(m.waiting)+len(m.live))
	return m.crash()
}

func (m *model) Commit(_ context.Context, checkpoint []byte) error {
	m.committed, m.checkpoint = m.read, checkpoint
	return m.crash()
}

func (m *model) Next(context.Context) ([]am.Update, error) {
	for range 1 + m.random.IntN(200) {
		m.step()
	}
	if m.read == len(m.updates) {
		m.t.Fatal("the master waits, with nothing asked for and nothing running")
	}
	from := m.read
	m.read += 1 + m.random.IntN(len(m.updates)-from)
	return m.updates[from:m.read], m.crash()
}

func (m *model) step() {
	if len(m.waiting) > 0 && len(m.live) < 50 {
		m.live, m.updates = append(m.live, m.waiting[0]), append(m.updates, am.Granted{Container: m.waiting[0]})
		m.waiting = m.waiting[1:]
		return
	}
	if len(m.live) == 0 {
		return
	}
	i := m.random.IntN(len(m.live))
	end := am.Completed{Container: m.live[i]}
	m.live = append(m.live[:i], m.live[i+1:]...)
	own := m.asks[end.Ask].Instances[end.Index]
	task, _ := strconv.Atoi(own.Env["WEFT_TASK_INDEX"])
	if len(m.lines) > 0 && own.Command[1] != m.lines[task] {
		m.t.Fatalf("task %d got the line %.20q", task, own.Command[1])
	}
	if m.random.IntN(30) == 0 {
		end.ExitStatus, end.Replaced = status.ExitAborted, true
		m.waiting = append(m.waiting, end.Container)
	} else {
		m.runs[task]++
		if m.runs[task] <= failures(task) {
			end.ExitStatus = 1
		}
	}
	m.updates = append(m.updates, end)
}

// runToTheEnd starts one attempt after another, until one has a verdict.
func (m *model) runToTheEnd(s session, file []byte) *weftv1.FinishRequest {
	for ; ; m.read = m.committed {
		verdict, err := runJob(m.t.Context(), s, bytes.NewReader(file), m.checkpoint)
		if err == nil {
			return verdict
		} else if !errors.Is(err, errCrash) {
			m.t.Fatal(err)
		}
	}
}

// knowing tells a master of the asks that were made before it.
type knowing struct{ *model }

func (k knowing) Seen(id ids.Ask) bool { return k.asks[id].Count > 0 }

func TestALaterAttemptDoesNotRepeatTheAsksOfAnotherVersion(t *testing.T) {
	job := plan{Format: lastFormat, Launch: launch.Spec{Command: []string{"echo"}}, Tasks: 257}
	m := &model{t: t, random: rand.New(rand.NewPCG(1, 0)), job: job, asks: map[ids.Ask]am.Ask{}, runs: make([]int, job.Tasks)}
	older := am.Ask{ID: 1, Count: 256} // whose launch is not what this version sends
	for task := range older.Count {
		older.Instances = append(older.Instances, launch.Instance{Env: map[string]string{"WEFT_TASK_INDEX": strconv.Itoa(task)}})
	}
	_ = m.Ask(t.Context(), older) // it is stored, even if the model says that its sender died
	m.runToTheEnd(knowing{m}, writeJobFile(t, job))
	if len(m.asks) != 2 || slices.Min(m.runs) != 1 || slices.Max(m.runs) != 1 {
		t.Errorf("there are %d asks, and the tasks ran %v times", len(m.asks), m.runs)
	}
}

func TestEveryTryRunsOnceWhateverDies(t *testing.T) {
	for seed := range uint64(12) {
		t.Run("seed"+strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			job := plan{Format: lastFormat, Launch: launch.Spec{Command: []string{"echo"}}, Retries: random.IntN(4), Tasks: random.IntN(12_000), HasLines: seed%2 == 1}
			job.MaxRunning = []int{0, 0, 0, 1, 7, 300}[seed/2]
			if job.MaxRunning > 0 {
				job.Tasks = 1500
			}
			var lines []string
			if job.HasLines {
				job.Tasks /= 4
				for task := range job.Tasks {
					lines = append(lines, "\xff"+strconv.Itoa(task)+strings.Repeat("x", max(random.IntN(100)-98, 0)*100_000))
				}
			}
			m := &model{t: t, random: random, job: job, lines: lines, asks: map[ids.Ask]am.Ask{}, runs: make([]int, job.Tasks)}
			got, failed := m.runToTheEnd(m, writeJobFile(t, job, lines...)), 0
			for task, runs := range m.runs {
				if runs != 1+min(failures(task), job.Retries) {
					t.Fatalf("task %d ran %d times", task, runs)
				}
				if failures(task) > job.Retries {
					failed++
				}
			}
			want := &weftv1.FinishRequest{FinalStatus: weftv1.FinalStatus_SUCCEEDED}
			if failed > 0 {
				want = batchmaster.Failure("%d of %d tasks failed", failed, job.Tasks)
			}
			if !proto.Equal(got, want) || m.mostWaiting > batchmaster.MaxWindow+512 {
				t.Errorf("got %v, with up to %d waiting; want %v", got, m.mostWaiting, want)
			}
			if limit := job.MaxRunning; limit > 0 && (m.mostOpen > limit || m.mostOpen < min(limit, 50)) {
				t.Errorf("up to %d tasks could run at once, under a limit of %d", m.mostOpen, limit)
			}
		})
	}
}

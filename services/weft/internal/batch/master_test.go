package batch

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
)

var errCrash = errors.New("the master died")

// model keeps the protocol's promises to one application, loses containers, and kills masters at any call.
type model struct {
	session // what only a gang calls

	t      *testing.T
	random *rand.Rand
	job    *Job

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
	if len(m.job.Lines) > 0 && own.Command[1] != m.job.Lines[task] {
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

func TestEveryTryRunsOnceWhateverDies(t *testing.T) {
	for seed := range uint64(12) {
		t.Run("seed"+strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			job := &Job{Launch: launch.Spec{Command: []string{"echo"}}, Retries: random.IntN(4), Count: random.IntN(12_000)}
			job.MaxRunning = []int{0, 0, 0, 1, 7, 300}[seed/2]
			if job.MaxRunning > 0 {
				job.Count = 1500
			}
			for task := range job.Count / 4 * int(seed%2) {
				job.Lines = append(job.Lines, "\xff"+strconv.Itoa(task)+strings.Repeat("x", max(random.IntN(100)-98, 0)*100_000))
			}
			file, err := job.encode()
			if err != nil {
				t.Fatal(err)
			}
			m := &model{t: t, random: random, job: job, asks: map[ids.Ask]am.Ask{}, runs: make([]int, job.Tasks())}
			var got progress
			for err = errCrash; errors.Is(err, errCrash); m.read = m.committed {
				got, err = runJob(t.Context(), m, bytes.NewReader(file), m.checkpoint)
			}
			want := progress{Asked: job.Tasks()}
			for task, runs := range m.runs {
				if runs != 1+min(failures(task), job.Retries) {
					t.Fatalf("task %d ran %d times", task, runs)
				}
				if failures(task) > job.Retries {
					want.Failed++
				}
			}
			want.Succeeded = want.Asked - want.Failed
			if err != nil || got != want || m.mostWaiting > (windowAsks+2)*askTasks {
				t.Errorf("got %+v, %v, with up to %d waiting; want %+v", got, err, m.mostWaiting, want)
			}
			if limit := job.MaxRunning; limit > 0 && (m.mostOpen > limit || m.mostOpen < min(limit, 50)) {
				t.Errorf("up to %d tasks could run at once, under a limit of %d", m.mostOpen, limit)
			}
		})
	}
}

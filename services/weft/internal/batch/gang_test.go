package batch

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weftrm/weft/internal/tries"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
)

type gangRound struct {
	exit status.Exit    // of the first member to end
	news am.NodeChanged // that comes while the others are being stopped
	lost ids.Node       // whose member turns out to have been lost
}

// gangModel grants gangs, ends one member of each round as its script says, and kills masters at any call.
type gangModel struct {
	model
	script   []gangRound
	launched map[ids.Container]bool
}

func (m *gangModel) Ask(_ context.Context, asks ...am.Ask) error {
	for _, ask := range asks {
		if m.asks[ask.ID].Count > 0 {
			continue
		}
		if len(m.live) > 0 {
			m.t.Fatal("a round began before the last had ended")
		}
		m.asks[ask.ID] = ask
		for rank := range ask.Count {
			c := am.Container{ID: ids.Container{Number: ids.ContainerNumber(len(m.updates))}, Ask: ask.ID, Index: rank, Node: ids.Node(strconv.Itoa(rank))}
			m.live, m.updates = append(m.live, c), append(m.updates, am.Granted{Container: c})
		}
	}
	return m.crash()
}

func (m *gangModel) Launch(_ context.Context, id ids.Container, spec launch.Spec) error {
	if hosts := spec.Env["WEFT_GANG_HOSTS"]; hosts != "0,1,2,3" {
		m.t.Errorf("got the hosts %s", hosts)
	}
	m.launched[id] = true
	return m.crash()
}

func (m *gangModel) Release(_ context.Context, containers ...ids.Container) error {
	for len(m.live) > 0 && slices.Contains(containers, m.live[0].ID) {
		if news := m.script[len(m.asks)-1].news; news.Node == m.live[0].Node {
			m.updates = append(m.updates, news)
		}
		why := "released by its master"
		if m.script[len(m.asks)-1].lost == m.live[0].Node {
			why = check.Rebooted
		}
		m.end(status.ExitAborted, why)
	}
	return m.crash()
}

func (m *gangModel) end(exit status.Exit, why string) {
	m.updates = append(m.updates, am.Completed{Container: m.live[0], ExitStatus: exit, Diagnostics: why})
	m.live = m.live[1:]
}

func (m *gangModel) Next(context.Context) ([]am.Update, error) {
	if m.read == len(m.updates) {
		if len(m.live) == 0 || !m.launched[m.live[0].ID] {
			m.t.Fatal("the master waits, with nothing running")
		}
		exit := m.script[len(m.asks)-1].exit
		if exit != 0 && len(m.live) < m.job.Tasks {
			m.t.Fatal("the master waits for the rest of a broken gang")
		}
		m.end(exit, "")
	}
	from := m.read
	m.read += 1 + m.random.IntN(len(m.updates)-from)
	return m.updates[from:m.read], m.crash()
}

func TestAGangRunsEachRoundOnceWhateverDies(t *testing.T) {
	for seed := range uint64(100) {
		job := plan{Format: lastFormat, Launch: launch.Spec{Command: []string{"x"}}, Tasks: 4, Retries: 1, Gang: true}
		last := status.Exit(seed % 2)
		m := &gangModel{
			model: model{t: t, random: rand.New(rand.NewPCG(seed, 0)), job: job, asks: map[ids.Ask]am.Ask{}},
			script: []gangRound{
				{exit: status.ExitPreempted},
				{exit: status.ExitNodeFault},
				{exit: 3, news: am.NodeChanged{Node: "2", State: status.NodeLost}},
				{exit: 3, news: am.NodeChanged{Node: "2", State: status.NodeUnhealthy}}, // whose members run on, so this uses the retry
				{exit: 3, news: am.NodeChanged{Node: "1", State: status.NodeDecommissioning, Grace: new(time.Second)}},
				{exit: status.ExitAborted},
				{exit: 3, lost: "2"},
				{exit: last},
			},
			launched: map[ids.Container]bool{},
		}
		verdict := m.runToTheEnd(m, writeJobFile(t, job))
		lastAsk := tries.Retries(job.Retries).Ask(tries.Try{Task: len(m.script) - 1, Number: 1})
		if want := []string{"", "task 0 failed, so its whole gang failed"}[last]; len(m.asks) != len(m.script) || verdict.GetDiagnostics() != want || m.asks[lastAsk].Count == 0 {
			t.Fatalf("seed %d: %v after the asks %v", seed, verdict, m.asks)
		}
	}
}

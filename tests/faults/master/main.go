// Command master asks for [check.Wave] after wave, and appends all that it is told to a diary.
//
//	master DIARY WAVES COMMAND...
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/faults/check"
)

// overlap is how many containers of a wave may still run when the next is asked for.
const overlap = 2

func main() {
	waves, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = run(context.Background(), os.Args[1], waves, launch.Spec{Command: os.Args[3:]})
	}
	if errors.Is(err, apierr.Stale) {
		time.Sleep(math.MaxInt64) // its node will end it, and to exit first would pass for a crash
	}
	if err != nil {
		log.Fatal(err)
	}
}

type master struct {
	*am.Master
	diary *json.Encoder
	task  launch.Spec
	waves int
	state struct{ Updates, Wave, Ended int } // its checkpoint
}

func run(ctx context.Context, diary string, waves int, task launch.Spec) error {
	file, err := os.OpenFile(diary, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	m := &master{diary: json.NewEncoder(file), task: task, waves: waves}
	if err := m.register(ctx); err != nil {
		return err
	}
	if err := m.Ask(ctx, check.TooLarge); err != nil {
		return err
	}
	for m.state.Wave < waves {
		if err := m.wave(ctx); err != nil {
			return err
		}
	}
	return m.Finish(ctx, status.Succeeded, "")
}

func (m *master) write(entry check.Entry) {
	entry.Attempt = m.Attempt
	if err := m.diary.Encode(entry); err != nil {
		log.Fatal(err)
	}
}

func (m *master) register(ctx context.Context) (err error) {
	if m.Master, err = am.Register(ctx); err != nil {
		return err
	}
	if len(m.Checkpoint) > 0 {
		if err := json.Unmarshal(m.Checkpoint, &m.state); err != nil {
			return err
		}
	}
	r := &check.Registration{Updates: m.state.Updates, Unseen: 1}
	for m.Seen(r.Unseen) {
		r.Unseen++
	}
	for _, c := range m.Containers {
		r.Handed = append(r.Handed, c.ID)
	}
	m.write(check.Entry{Registered: r})
	return nil
}

// wave leaves the containers of its last ask to be launched by hand.
func (m *master) wave(ctx context.Context) error {
	asks, size := check.Wave(m.state.Wave), 0
	for i := range asks {
		if size += asks[i].Count; i < len(asks)-1 {
			asks[i].Launch = &m.task
		}
	}
	if err := m.Ask(ctx, asks...); err != nil {
		return err
	}
	m.write(check.Entry{Asked: asks[len(asks)-1].ID})
	goal := size * (m.state.Wave + 1)
	if m.state.Wave < m.waves-1 {
		goal -= overlap
	}
	for m.state.Ended < goal {
		if err := m.step(ctx); err != nil {
			return err
		}
	}
	m.state.Wave++
	return nil
}

func (m *master) step(ctx context.Context) error {
	updates, err := m.Next(ctx)
	if err != nil {
		return err
	}
	for _, update := range updates {
		heard := &check.Update{Ordinal: m.state.Updates}
		switch u := update.(type) {
		case am.Granted:
			if heard.Granted = &u.Container; !u.Launched {
				if err := m.Launch(ctx, u.ID, m.task); err != nil {
					return err
				}
			}
		case am.Completed:
			if heard.Completed = &u; !u.Replaced {
				m.state.Ended++
			}
		case am.Unplaceable:
			heard.Unplaceable = u.Ask
		}
		m.write(check.Entry{Heard: heard})
		m.state.Updates++
	}
	checkpoint, err := json.Marshal(m.state)
	if err != nil {
		return err
	}
	if err := m.Commit(ctx, checkpoint); err != nil {
		return err
	}
	m.write(check.Entry{Committed: m.state.Updates})
	return nil
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Every attempt uses the same ids, so one that asks again gets nothing twice.
const (
	mapAsk ids.Ask = 1 + iota
	reduceAsk
)

func (j job) master(ctx context.Context) error {
	m, err := am.Register(ctx)
	if err != nil {
		return err
	}
	defer m.Close()

	done := map[ids.Ask]int{} // the checkpoint: how many tasks of each ask have succeeded
	if len(m.Checkpoint) > 0 {
		if err := json.Unmarshal(m.Checkpoint, &done); err != nil {
			return err
		}
	}
	for _, phase := range []am.Ask{
		ask(m, mapAsk, "map", j.maps, resource.GiB),
		ask(m, reduceAsk, "reduce", j.reduces, 2*resource.GiB),
	} {
		if err := m.Ask(ctx, phase); err != nil {
			return err
		}
		for done[phase.ID] < phase.Count {
			updates, err := m.Next(ctx)
			if err != nil {
				return err
			}
			if failure := tally(updates, done); failure != "" {
				return m.Finish(ctx, status.Failed, failure)
			}
			checkpoint, _ := json.Marshal(done)
			if err := m.Commit(ctx, checkpoint); err != nil {
				return err
			}
		}
	}
	if err := j.printResult(); err != nil {
		return err
	}
	return m.Finish(ctx, status.Succeeded, "")
}

// ask runs this same program, with the master's own files and flags. Both phases have priority 0.
func ask(m *am.Master, id ids.Ask, role string, count int, memory resource.Memory) am.Ask {
	return am.Ask{
		ID: id, Count: count, Replace: true,
		Resources: resource.Size{Memory: memory, VCores: resource.Core},
		Launch: &launch.Spec{
			Command: slices.Concat(os.Args, []string{role}),
			Env:     map[string]string{"INPUT": os.Getenv("INPUT"), "WORK": os.Getenv("WORK")},
			Files:   m.Files,
		},
	}
}

// tally counts the tasks that succeeded, and says why the job cannot, if it cannot.
func tally(updates []am.Update, done map[ids.Ask]int) (failure string) {
	for _, update := range updates {
		switch u := update.(type) {
		case am.Unplaceable:
			return u.Reason
		case am.Completed:
			if u.ExitStatus == status.ExitSuccess {
				done[u.Ask]++
			} else if !u.Replaced {
				return fmt.Sprintf("%s ended with exit status %d; see weft logs", u.ID, u.ExitStatus)
			}
		}
	}
	return ""
}

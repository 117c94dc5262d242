// Command minimal is a whole master. It runs ten tasks, and may be killed at any instant.
package main

import (
	"context"
	"encoding/json"
	"log"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	m, err := am.Register(ctx)
	if err != nil {
		return err
	}
	defer m.Close()

	var state struct{ Done int }
	if len(m.Checkpoint) > 0 {
		if err := json.Unmarshal(m.Checkpoint, &state); err != nil {
			return err
		}
	}
	ask := am.Ask{
		ID: 1, Count: 10, Replace: true, // a later attempt sends it again, which changes nothing
		Resources: resource.Size{Memory: 64 * resource.MiB, VCores: resource.Core},
		Launch:    &launch.Spec{Command: []string{"sh", "-c", "echo task $WEFT_ASK_INDEX"}},
	}
	if err := m.Ask(ctx, ask); err != nil {
		return err
	}
	for state.Done < ask.Count {
		updates, err := m.Next(ctx)
		if err != nil {
			return err
		}
		for _, update := range updates {
			if end, ok := update.(am.Completed); ok && !end.Replaced {
				if end.ExitStatus != status.ExitSuccess {
					return m.Finish(ctx, status.Failed, end.ID.String()+" failed")
				}
				state.Done++
			}
		}
		checkpoint, _ := json.Marshal(state)
		if err := m.Commit(ctx, checkpoint); err != nil {
			return err
		}
	}
	return m.Finish(ctx, status.Succeeded, "")
}

// Command testmaster is a master that tests kill. It runs a command as two waves of tasks, the second
// when the first has ended, and says what it sees.
//
//	testmaster DIR COUNT COMMAND...
//
// Each attempt appends to DIR/attempt-N: "handed" and a task for each live container that it is given,
// and "heard", a task and its exit status for each end that it has committed. A task is ASK-INDEX.
// The application's diagnostics are the ends that all attempts together have counted.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

const waves = 2

func main() {
	count, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = run(context.Background(), os.Args[1], count, os.Args[3:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, count int, command []string) error {
	master, err := am.Register(ctx)
	if err != nil {
		return err
	}
	defer master.Close()
	diary, err := os.Create(filepath.Join(dir, fmt.Sprint("attempt-", master.Attempt.Number)))
	if err != nil {
		return err
	}
	defer diary.Close()
	for _, c := range master.Containers {
		fmt.Fprintf(diary, "handed %d-%d\n", c.Ask, c.Index)
	}

	ends := strings.Fields(string(master.Checkpoint))
	for len(ends) < waves*count {
		// Asking again changes nothing, so it need not remember what it has asked for.
		err := master.Ask(ctx, am.Ask{
			ID: ids.Ask(1 + len(ends)/count), Count: count,
			Resources: resource.Size{Memory: 64, VCores: resource.Core}, Launch: &launch.Spec{Command: command},
		})
		if err != nil {
			return err
		}
		updates, err := master.Next(ctx)
		if err != nil {
			return err
		}
		before := len(ends)
		for _, update := range updates {
			if end, ok := update.(am.Completed); ok {
				ends = append(ends, fmt.Sprintf("%d-%d=%d", end.Ask, end.Index, end.ExitStatus))
			}
		}
		if err := master.Commit(ctx, []byte(strings.Join(ends, " "))); err != nil {
			return err
		}
		for _, end := range ends[before:] {
			fmt.Fprintln(diary, "heard", end)
		}
	}
	slices.Sort(ends)
	return master.Finish(ctx, status.Succeeded, strings.Join(ends, " "))
}

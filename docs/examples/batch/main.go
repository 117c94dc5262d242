// Command batch has the cluster look for each folder that it is given, and says how each task ended.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, folders []string) error {
	c, err := client.Open(ctx, "")
	if err != nil {
		return err
	}
	defer c.Close()

	batch := &client.Batch{Launch: launch.Spec{Command: []string{"test", "-d"}}, Retries: 1}
	for _, folder := range folders {
		batch.Tasks = append(batch.Tasks, client.Task{Args: []string{folder}})
	}
	app, err := c.Submit(ctx, client.Submission{Name: "folders", Batch: batch})
	if err != nil {
		return err
	}
	_, err = c.WatchBatch(ctx, app, batch, func(task client.Outcome) error {
		if task.State.Settled() {
			fmt.Println(task.Line, task.State, task.Tries)
		}
		return nil
	})
	return err
}

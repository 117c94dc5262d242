package runcmd

import (
	"context"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/shared/client"
)

// A round trip to a busy cluster takes longer than a short task does, so that of several tasks is fetched at
// once. Each waits for its turn to print with only a few chunks in hand, which bounds memory.
const (
	tasksAhead  = 16
	chunksAhead = 2
)

// fetch is what a settled task left, on its way here.
type fetch struct {
	task   client.Outcome
	chunks chan client.Chunk // nil if it left nothing

	// These are set when chunks is closed.
	outputErr, resultsErr error
	files                 int
}

// run fetches the task's output and then, if there is a folder for them, its results.
func (f *fetch) run(ctx context.Context, c *client.Client, output *client.Attachment, results *batch.Folders) {
	defer close(f.chunks)
	for chunk, err := range output.Output(ctx, f.task.End) {
		f.outputErr = err
		if err != nil {
			break
		}
		select {
		case f.chunks <- chunk:
		case <-ctx.Done():
			f.outputErr = ctx.Err()
			return
		}
	}
	if results != nil {
		f.files, f.resultsErr = resultsFolder{Folders: results}.save(ctx, c, f.task)
	}
}

func (f *fetch) output(yield func(client.Chunk, error) bool) {
	if f.chunks == nil {
		return
	}
	for chunk := range f.chunks {
		if !yield(chunk, nil) {
			return
		}
	}
	if f.outputErr != nil {
		yield(client.Chunk{}, f.outputErr)
	}
}

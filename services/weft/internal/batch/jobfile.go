package batch

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// A job file is how the first release stored a batch: a table of offsets, and then the pieces between them, which are
// the plan, each line, each index and each input. Each format only adds fields and placeholders that no job of an
// earlier one has, so all are read alike.
const (
	jobFileName = "job"
	offsetSize  = 8

	firstFormat, lastFormat = 2, 4
)

// plan is in gob, which goes by the names of its fields, and of theirs.
type plan struct {
	Format    int
	Tasks     int
	HasLines  bool
	Retries   int
	Resources resource.Size
	Launch    launch.Spec

	Partition  string
	Attributes map[string]string
	MaxRunning int
	Wait       bool

	Columns    Columns
	HasIndexes bool
	HasInputs  bool
	Gang       bool
	FailFast   bool
	Together   []ids.Node
}

type jobFile struct {
	plan
	content io.ReaderAt
}

// openJobFile also returns the job as a batch, without its tasks.
func openJobFile(content io.ReaderAt) (*jobFile, *client.Batch, error) {
	f := &jobFile{content: content}
	header, err := f.piece(0)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(header)).Decode(&f.plan)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the job: %w", err)
	}
	if f.Format < firstFormat || f.Format > lastFormat {
		return nil, nil, fmt.Errorf("the job has format %d, and this version of weft reads formats %d to %d", f.Format, firstFormat, lastFormat)
	}
	b := &client.Batch{
		Launch: f.Launch, Count: f.Tasks, ArgNames: f.Columns.Names, Resources: f.Resources, Partition: f.Partition, Attributes: f.Attributes,
		Retries: f.Retries, MaxRunning: f.MaxRunning, FailFast: f.FailFast, Wait: f.Wait, Gang: f.Gang, LocalNodes: f.Together,
	}
	b.Template.Command, err = syntax{f.HasLines, f.Columns}.command(f.Launch.Command, false)
	return f, b, err
}

// loadJobFile returns the batch of an application that the first release submitted.
func loadJobFile(ctx context.Context, c *client.Client, app ids.App) (*client.Batch, error) {
	kept, err := c.Kept(ctx, app)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(kept, func(f launch.File) bool { return f.Name == jobFileName })
	if i < 0 {
		return nil, apierr.NotFound
	}
	var content bytes.Buffer
	if err := c.Download(ctx, app, kept[i], &content); err != nil {
		return nil, err
	}
	return decodeJobFile(content.Bytes())
}

func decodeJobFile(content []byte) (*client.Batch, error) {
	f, b, err := openJobFile(bytes.NewReader(content))
	for place := 0; err == nil && place < f.Tasks && (f.HasLines || f.HasIndexes); place++ {
		var task client.Task
		task, err = f.task(place)
		b.Tasks = append(b.Tasks, task)
	}
	return b, err
}

func (f *jobFile) task(place int) (t client.Task, err error) {
	next := 1 + place
	read := func(wanted bool, use func([]byte) error) {
		if wanted && err == nil {
			var piece []byte
			if piece, err = f.piece(next); err == nil {
				next, err = next+f.Tasks, use(piece)
			}
		}
	}
	t.Index = new(place)
	read(f.HasLines, func(piece []byte) (err error) {
		t.Args = []string{string(piece)}
		if f.Columns.Count > 0 {
			t.Line = string(piece)
			t.Args, err = f.Columns.reader(t.Line).Read()
		}
		return err
	})
	read(f.HasIndexes, func(piece []byte) (err error) {
		*t.Index, err = strconv.Atoi(string(piece))
		return err
	})
	read(f.HasInputs, func(piece []byte) error {
		var file weftv1.File
		err := proto.Unmarshal(piece, &file)
		t.Files = []launch.File{launch.FileFromProto(&file)}
		return err
	})
	if err != nil {
		return t, fmt.Errorf("read task %d of the job: %w", place, err)
	}
	return t, nil
}

func (f *jobFile) piece(i int) ([]byte, error) {
	var bounds [2 * offsetSize]byte
	if _, err := f.content.ReadAt(bounds[:], int64(i)*offsetSize); err != nil {
		return nil, err
	}
	start, end := int64(binary.BigEndian.Uint64(bounds[:])), int64(binary.BigEndian.Uint64(bounds[offsetSize:]))
	if start < 0 || end < start {
		return nil, fmt.Errorf("the file is damaged: piece %d is from byte %d to %d", i, start, end)
	}
	return io.ReadAll(io.NewSectionReader(f.content, start, end-start))
}

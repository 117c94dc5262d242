package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/launch"
)

// A job file is a table of offsets, and then the pieces between them: the plan, each line, each index and each input.
// The master reads a piece only when it needs it, so its memory does not grow with the job. The plan is in gob,
// since arguments need not be UTF-8, and since gob passes over fields that its reader does not know. A field
// that an older master must not pass over takes a new format.
const (
	jobFileName = "job"
	offsetSize  = 8

	// Jobs are written in currentFormat. A stored one may be as old as oldestFormat, which the first release wrote.
	// Each format only adds fields and placeholders that no job of an earlier one has, so all are read alike.
	oldestFormat  = 2
	currentFormat = 5
)

func (j *Job) encode() ([]byte, error) {
	var header bytes.Buffer
	if err := gob.NewEncoder(&header).Encode(j.plan()); err != nil {
		return nil, fmt.Errorf("encode the job: %w", err)
	}
	pieces := slices.Concat([]string{header.String()}, j.Lines)
	for _, index := range j.indexes {
		pieces = append(pieces, strconv.Itoa(index))
	}
	for _, input := range j.inputs {
		piece, err := proto.Marshal(input.Proto())
		if err != nil {
			return nil, fmt.Errorf("encode the job: %w", err)
		}
		pieces = append(pieces, string(piece))
	}
	return joinPieces(pieces), nil
}

func joinPieces(pieces []string) []byte {
	offset := uint64(len(pieces)+1) * offsetSize
	file := binary.BigEndian.AppendUint64(nil, offset)
	for _, piece := range pieces {
		offset += uint64(len(piece))
		file = binary.BigEndian.AppendUint64(file, offset)
	}
	for _, piece := range pieces {
		file = append(file, piece...)
	}
	return file
}

func decodeJob(content []byte) (*Job, error) {
	f, err := openJobFile(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	j := &Job{
		Launch: f.Launch, Resources: f.Resources, Retries: f.Retries, Count: f.Tasks, Columns: f.Columns,
		Partition: f.Partition, Attributes: f.Attributes, MaxRunning: f.MaxRunning, Wait: f.Wait, Gang: f.Gang, FailFast: f.FailFast,
		perTask: f.PerTask,
	}
	for task := range f.Tasks {
		index, line, err := f.task(task)
		if err != nil {
			return nil, err
		}
		if f.HasLines {
			j.Lines = append(j.Lines, line)
		}
		if f.HasIndexes {
			j.indexes = append(j.indexes, index)
		}
		if f.HasInputs {
			input, err := f.input(task)
			if err != nil {
				return nil, err
			}
			j.inputs = append(j.inputs, input)
		}
	}
	return j, nil
}

type jobFile struct {
	plan
	content io.ReaderAt
	tasks   *template
}

func openJobFile(content io.ReaderAt) (*jobFile, error) {
	f := &jobFile{content: content}
	header, err := f.piece(0)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(header)).Decode(&f.plan)
	}
	if err != nil {
		return nil, fmt.Errorf("read the job: %w", err)
	}
	if f.Format < oldestFormat || f.Format > currentFormat {
		return nil, fmt.Errorf("the job has format %d, and this version of weft reads formats %d to %d; upgrade it", f.Format, oldestFormat, currentFormat)
	}
	f.tasks, err = f.template()
	return f, err
}

// task returns the index and the line of the task at a position.
func (f *jobFile) task(position int) (index int, line string, err error) {
	var piece []byte
	index, next := position, 1+position
	if f.HasLines {
		piece, err = f.piece(next)
		line, next = string(piece), next+f.Tasks
	}
	if f.HasIndexes && err == nil {
		if piece, err = f.piece(next); err == nil {
			index, err = strconv.Atoi(string(piece))
		}
	}
	if err != nil {
		return 0, "", fmt.Errorf("read task %d of the job: %w", position, err)
	}
	return index, line, nil
}

// input returns the own file of the task at a position, in a job that has inputs, and so lines.
func (f *jobFile) input(position int) (launch.File, error) {
	first := 1 + f.Tasks
	if f.HasIndexes {
		first += f.Tasks
	}
	var file weftv1.File
	piece, err := f.piece(first + position)
	if err = cmp.Or(err, proto.Unmarshal(piece, &file)); err != nil {
		return launch.File{}, fmt.Errorf("read the input of task %d of the job: %w", position, err)
	}
	return launch.FileFromProto(&file), nil
}

// instance returns what sets the task at a position apart. It has no command if that is the plan's own.
func (f *jobFile) instance(position int) (launch.Instance, error) {
	index, line, err := f.task(position)
	if err != nil {
		return launch.Instance{}, err
	}
	return f.tasks.expand(index, line)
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

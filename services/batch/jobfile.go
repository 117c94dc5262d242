package batch

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
)

// A job file is a table of offsets, and then the pieces between them: the plan, and each line. The master
// reads a line only when it needs it, so its memory does not grow with the job. The plan is in gob, since
// arguments need not be UTF-8.
const (
	jobFileName = "job"
	jobFormat   = 2
	offsetSize  = 8
)

func encodeJobFile(p plan, lines []string) ([]byte, error) {
	var header bytes.Buffer
	if err := gob.NewEncoder(&header).Encode(p); err != nil {
		return nil, fmt.Errorf("encode the job: %w", err)
	}
	pieces := append([]string{header.String()}, lines...)
	offset := uint64(len(pieces)+1) * offsetSize
	file := binary.BigEndian.AppendUint64(nil, offset)
	for _, piece := range pieces {
		offset += uint64(len(piece))
		file = binary.BigEndian.AppendUint64(file, offset)
	}
	for _, piece := range pieces {
		file = append(file, piece...)
	}
	return file, nil
}

type jobFile struct {
	plan
	content io.ReaderAt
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
	if f.Format != jobFormat {
		return nil, fmt.Errorf("the job has format %d, and this node reads format %d; use the same version of weft on both", f.Format, jobFormat)
	}
	return f, nil
}

// command returns what a task runs, or nil if that is the plan's own command.
func (f *jobFile) command(task int) ([]string, error) {
	if !f.HasLines {
		return nil, nil
	}
	line, err := f.piece(1 + task)
	if err != nil {
		return nil, fmt.Errorf("read the line of task %d: %w", task, err)
	}
	return expand(f.Launch.Command, string(line)), nil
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

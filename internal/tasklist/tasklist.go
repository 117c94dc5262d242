// Package tasklist owns the form of a batch's task_file: a table of offsets, and the tasks between them. Any task
// can be read without the others, so a reader's memory does not grow with the list.
package tasklist

import (
	"encoding/binary"
	"io"
	"iter"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	offsetSize = 8

	// MaxTask is how many bytes one task may take: enough for a line of the greatest length, and for its args.
	MaxTask = 768 << 10

	// fullPiece is the size in bytes at which a read takes no further task.
	fullPiece = 256 << 10
)

// Encode returns the file of so many tasks.
func Encode(count int, tasks iter.Seq[*weftv1.Task]) (file []byte, err error) {
	file = make([]byte, (count+1)*offsetSize)
	at := 0
	for task := range tasks {
		binary.BigEndian.PutUint64(file[at:], uint64(len(file)))
		at += offsetSize
		if file, err = (proto.MarshalOptions{}).MarshalAppend(file, task); err != nil {
			return nil, err
		}
	}
	binary.BigEndian.PutUint64(file[at:], uint64(len(file)))
	return file, nil
}

// List is the file of a number of tasks.
type List struct {
	Content io.ReaderAt
	Size    int64
	Count   int
}

// Read returns from 1 to limit tasks, from a place on, each with its index. It refuses a file that is not of the form.
func (l List) Read(first, limit int) ([]*weftv1.Task, error) {
	offsets, err := l.offsets(first, min(limit, l.Count-first))
	if err != nil {
		return nil, err
	}
	start := offsets[0]
	piece := make([]byte, offsets[len(offsets)-1]-start)
	if n, err := l.Content.ReadAt(piece, start); n < len(piece) {
		return nil, err
	}
	tasks := make([]*weftv1.Task, len(offsets)-1)
	for i := range tasks {
		if tasks[i], err = decode(piece[offsets[i]-start : offsets[i+1]-start]); err != nil {
			return nil, apierr.New(apierr.Invalid, "", "task %d of the list is no Task in protobuf or JSON: %.300v", first+i, err)
		}
		if tasks[i].Index == nil {
			tasks[i].Index = new(int32(first + i))
		}
	}
	return tasks, nil
}

// offsets returns where up to so many tasks start, and where the last of them ends.
func (l List) offsets(first, count int) ([]int64, error) {
	tableEnd := int64(l.Count+1) * offsetSize
	if first < 0 || count < 1 {
		return nil, apierr.New(apierr.Invalid, "", "the list has %d tasks, and so no task %d", l.Count, first)
	} else if l.Size < tableEnd {
		return nil, apierr.New(apierr.Invalid, "", "the list has %d bytes, and the offsets of %d tasks alone take %d", l.Size, l.Count, tableEnd)
	}
	table := make([]byte, (count+1)*offsetSize)
	if n, err := l.Content.ReadAt(table, int64(first)*offsetSize); n < len(table) {
		return nil, err
	}
	offsets := []int64{int64(binary.BigEndian.Uint64(table))}
	if first == 0 && offsets[0] != tableEnd {
		return nil, apierr.New(apierr.Invalid, "", "the list's first offset is %d, and with %d tasks it must be %d", offsets[0], l.Count, tableEnd)
	}
	for i := 0; i < count && offsets[i]-offsets[0] < fullPiece; i++ {
		start, end := offsets[i], int64(binary.BigEndian.Uint64(table[(i+1)*offsetSize:]))
		if start < tableEnd || end < start || end > l.Size {
			return nil, apierr.New(apierr.Invalid, "", "task %d of the list is from byte %d to %d, and its tasks lie from %d to %d", first+i, start, end, tableEnd, l.Size)
		} else if end-start > MaxTask {
			return nil, apierr.New(apierr.Limit, "", "task %d of the list has %d bytes, and the limit is %d", first+i, end-start, MaxTask)
		}
		offsets = append(offsets, end)
	}
	return offsets, nil
}

func decode(data []byte) (*weftv1.Task, error) {
	task := new(weftv1.Task)
	if len(data) > 0 && data[0] == '{' {
		return task, protojson.Unmarshal(data, task)
	}
	return task, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, task)
}

// Line returns what reports call a task that has this line, or none, and these args.
func Line(line string, args []string) string {
	if line != "" {
		return line
	}
	return strings.Join(args, " ")
}

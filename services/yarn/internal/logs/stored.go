// Package logs owns the forms in which `yarn logs` reads the output that Weft has stored: a NodeManager's pages for
// live containers, and aggregated files for ended applications. It holds no output longer than it takes to send it.
package logs

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// Source reads a page of stored output, with one user's rights.
type Source func(context.Context, *weftv1.ReadLogRequest) (*weftv1.ReadLogReply, error)

// Stream is the standard output or standard error of a container, which Hadoop's clients see as a file.
type Stream struct {
	Container ids.Container
	Stderr    bool
}

// Streams returns those of a container, in the order of their names.
func Streams(id ids.Container) []Stream { return []Stream{{id, true}, {id, false}} }

// Name is that of the file.
func (s Stream) Name() string {
	if s.Stderr {
		return "stderr"
	}
	return "stdout"
}

// scan passes on each byte of an application's or a container's output once, with a note for each gap, until use returns false.
func scan(ctx context.Context, source Source, id string, use func(Stream, []byte) bool) error {
	read := map[Stream]int64{}
	for page := (&weftv1.ReadLogReply{More: true}); page.GetMore(); {
		var err error
		if page, err = source(ctx, &weftv1.ReadLogRequest{Id: id, Cursor: page.GetCursor()}); err != nil {
			return err
		}
		for _, chunk := range page.GetChunks() {
			container, err := ids.ParseContainer(chunk.GetContainerId())
			if err != nil {
				return err
			}
			stream, data := Stream{container, chunk.GetStderr()}, chunk.GetData()
			seen := read[stream] - chunk.GetOffset()
			read[stream] = max(read[stream], chunk.GetOffset()+int64(len(data)))
			if seen < 0 && !use(stream, fmt.Appendf(nil, "\n[weft: %d bytes are not kept]\n", -seen)) {
				return nil
			}
			if !use(stream, data[min(max(seen, 0), int64(len(data))):]) {
				return nil
			}
		}
	}
	return nil
}

// Measure returns the length of each stream of an application or a container that has any output.
func Measure(ctx context.Context, source Source, id string) (map[Stream]int64, error) {
	sizes := map[Stream]int64{}
	return sizes, scan(ctx, source, id, func(s Stream, data []byte) bool {
		sizes[s] += int64(len(data))
		return true
	})
}

// Copy writes a range of a stream, and fails if that is no longer all there.
func Copy(ctx context.Context, source Source, stream Stream, offset, length int64, to io.Writer) error {
	if length <= 0 {
		return nil
	}
	var failed error
	err := scan(ctx, source, stream.Container.String(), func(s Stream, data []byte) bool {
		if s != stream {
			return true
		}
		skip := min(offset, int64(len(data)))
		data = data[skip:]
		data = data[:min(length, int64(len(data)))]
		offset, length = offset-skip, length-int64(len(data))
		_, failed = to.Write(data)
		return failed == nil && length > 0
	})
	switch {
	case err != nil:
		return err
	case failed == nil && length > 0:
		return fmt.Errorf("the %s of %s was dropped while it was read", stream.Name(), stream.Container)
	}
	return failed
}

// StderrTail returns the last bytes of a container's standard error. Output is stored apart from a container's end,
// so it waits a while for the two streams to have the length that the container is known to have written.
func StderrTail(ctx context.Context, source Source, container string, limit int, written int64, patience time.Duration) (tail []byte, err error) {
	request, deadline := &weftv1.ReadLogRequest{Id: container, Cursor: client.LogTail}, time.Now().Add(patience)
	ends := map[bool]int64{} // by whether it is standard error
	for {
		page, err := source(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, chunk := range page.GetChunks() {
			data, was := chunk.GetData(), ends[chunk.GetStderr()]
			end := max(was, chunk.GetOffset()+int64(len(data)))
			ends[chunk.GetStderr()] = end
			if chunk.GetStderr() {
				tail = append(tail, data[max(int64(len(data))-(end-was), 0):]...)
				tail = tail[max(len(tail)-limit, 0):]
			}
		}
		if !page.GetMore() && (ends[true]+ends[false] >= written || time.Now().After(deadline)) {
			return tail, nil
		}
		request = &weftv1.ReadLogRequest{Id: container, Cursor: page.GetCursor(), WaitMs: rpc.Millis(max(time.Until(deadline), 0))}
	}
}

package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// logReader turns stored chunks, which may overlap, into output that has each byte once.
type logReader struct {
	conn    *rpc.Conn
	id      string
	cursor  string
	yield   func(Chunk, error) bool
	offsets map[stream]int64       // how far each has been read
	ended   map[ids.Container]bool // its standard output has said where it ends
	skipped int64                  // bytes that fell between chunks
}

type stream struct {
	container ids.Container
	stderr    bool
}

var errLoopLeft = errors.New("the caller wants no more output")

func (c *Client) readLog(id string, read func(*logReader) error) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		err := read(&logReader{conn: c.conn, id: id, yield: yield, offsets: map[stream]int64{}, ended: map[ids.Container]bool{}})
		if err != nil && !errors.Is(err, errLoopLeft) {
			yield(Chunk{}, err)
		}
	}
}

// follow reads until it fails, as when ctx ends.
func (r *logReader) follow(ctx context.Context) error {
	var poll rpc.Poll
	for busy := true; ; {
		reply, err := r.read(ctx, poll.Wait(busy))
		if err != nil {
			return err
		}
		busy = len(reply.GetChunks()) > 0
	}
}

// drain reads what is stored, and then waits until each container's output has the length that is wanted.
func (r *logReader) drain(ctx context.Context, want map[ids.Container]int64, patience time.Duration) error {
	var wait, idle time.Duration // idle counts only answered polls, so an outage is not taken for a loss
	for {
		reply, err := r.read(ctx, wait)
		if err != nil {
			return err
		}
		idle += wait
		if len(reply.GetChunks()) > 0 {
			idle = 0
		}
		if reply.GetMore() {
			continue
		}
		missing, mayCome := r.missing(want)
		if mayCome && idle < patience {
			wait = time.Second
			continue
		}
		if missing > 0 {
			return fmt.Errorf("%w: %d bytes of %s never reached the cluster, or are no longer kept", ErrOutputMissing, missing+r.skipped, r.id)
		}
		if r.skipped > 0 {
			return fmt.Errorf("%w: %d bytes of %s were past node.log_limit, or are no longer kept", ErrOutputMissing, r.skipped, r.id)
		}
		return nil
	}
}

// missing returns how many of the wanted bytes are not here. It forgets the containers that are whole. A container
// whose standard output is data ends only once its node has offered all that it wrote, so no more of it is awaited.
func (r *logReader) missing(want map[ids.Container]int64) (sum int64, mayCome bool) {
	for id, size := range want {
		if rest := size - r.offsets[stream{id, false}] - r.offsets[stream{id, true}]; rest > 0 {
			sum, mayCome = sum+rest, mayCome || !r.ended[id]
		} else {
			delete(want, id)
		}
	}
	return sum, mayCome
}

func (r *logReader) read(ctx context.Context, wait time.Duration) (*weftv1.ReadLogReply, error) {
	var reply weftv1.ReadLogReply
	if err := r.conn.Call(ctx, "log-read", &weftv1.ReadLogRequest{Id: r.id, Cursor: r.cursor, WaitMs: rpc.Millis(wait)}, &reply); err != nil {
		return nil, err
	}
	for _, chunk := range reply.GetChunks() {
		id, err := ids.ParseContainer(chunk.GetContainerId())
		if err != nil {
			return nil, badReply(err)
		}
		from := stream{id, chunk.GetStderr()}
		data, cut := unseen(chunk, r.offsets[from])
		if chunk.GetLast() && !from.stderr {
			r.ended[id] = true
		}
		r.skipped += cut
		r.offsets[from] += cut + int64(len(data))
		if (cut > 0 || len(data) > 0) && !r.yield(Chunk{Container: id, Stderr: from.stderr, Data: data, Cut: cut}, nil) {
			return nil, errLoopLeft
		}
	}
	r.cursor = reply.GetCursor()
	return &reply, nil
}

// unseen returns what a chunk adds to a stream that has been read up to an offset, and how many bytes lie between the two.
func unseen(chunk *weftv1.LogChunk, offset int64) (data []byte, cut int64) {
	data, seen := chunk.GetData(), offset-chunk.GetOffset()
	return data[min(max(seen, 0), int64(len(data))):], max(-seen, 0)
}

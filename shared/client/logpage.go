package client

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// LogTail is the cursor before the last page of output, which has about a megabyte or 2,000 chunks.
const LogTail = "tail"

// LogPage is a bounded part of the output that is stored.
type LogPage struct {
	Chunks []StoredChunk `json:"chunks"`
	Cursor string        `json:"cursor"` // after these chunks
	More   bool          `json:"more"`   // further chunks are stored
}

// StoredChunk is a piece of output as its node sent it. Pieces of one stream may overlap, and a gap between
// them is output that was cut.
type StoredChunk struct {
	Container ids.Container `json:"container_id"`
	Stderr    bool          `json:"stderr"`
	Offset    int64         `json:"offset"`
	Data      []byte        `json:"data"`
}

// LogPage returns the output of an application or a container, by its id, after a cursor or else from the
// start. It is for a caller that cannot stay for [Client.Logs].
func (c *Client) LogPage(ctx context.Context, id, cursor string) (LogPage, error) {
	var reply weftv1.ReadLogReply
	if err := c.conn.Call(ctx, "log-read", &weftv1.ReadLogRequest{Id: id, Cursor: cursor}, &reply); err != nil {
		return LogPage{}, err
	}
	page := LogPage{[]StoredChunk{}, reply.GetCursor(), reply.GetMore()}
	for _, chunk := range reply.GetChunks() {
		container, err := ids.ParseContainer(chunk.GetContainerId())
		if err != nil {
			return LogPage{}, badReply(err)
		}
		if len(chunk.GetData()) > 0 {
			page.Chunks = append(page.Chunks, StoredChunk{container, chunk.GetStderr(), chunk.GetOffset(), chunk.GetData()})
		}
	}
	return page, nil
}

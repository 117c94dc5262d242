// Package results owns the files that a container leaves: which of them are kept, and their way to the cluster.
package results

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/uplink"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// Keep stores what [Pack] writes. If that leaves some files out, it stores the others and the reason, and then fails.
func Keep(ctx context.Context, link *uplink.Link, id ids.Container, what Selection) error {
	to := &upload{id: id, hash: sha256.New(), send: func(r *weftv1.PutResultRequest) error {
		return link.Call(ctx, "result-put", r, new(weftv1.Reply))
	}}
	missing, err := Pack(ctx, what, to)
	if err != nil {
		return err
	}
	return cmp.Or(to.finish(), missing)
}

// upload sends what is written to it in chunks.
type upload struct {
	id     ids.Container
	send   func(*weftv1.PutResultRequest) error
	hash   hash.Hash
	offset int64
	unsent []byte
}

func (u *upload) Write(p []byte) (int, error) {
	u.hash.Write(p)
	for u.unsent = append(u.unsent, p...); len(u.unsent) > launch.ChunkSize; u.offset += launch.ChunkSize {
		if err := u.send(&weftv1.PutResultRequest{ContainerId: u.id.String(), Offset: u.offset, Data: u.unsent[:launch.ChunkSize]}); err != nil {
			return 0, err
		}
		u.unsent = append(u.unsent[:0], u.unsent[launch.ChunkSize:]...)
	}
	return len(p), nil
}

func (u *upload) finish() error {
	return u.send(&weftv1.PutResultRequest{ContainerId: u.id.String(), Offset: u.offset, Data: u.unsent, Sha256: hex.EncodeToString(u.hash.Sum(nil))})
}

// Package results owns the files that a container leaves: which of them are kept, and their way to the cluster.
package results

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/files"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/transfer"
)

// Sender stores one container's results, in as many tries as that takes.
type Sender struct {
	link     *rpc.Conn
	route    *transfer.Route
	cache    *files.Cache
	what     Selection
	minBytes int64 // they have been seen to need this much room
}

// NewSender reads and sends nothing yet.
func NewSender(link *rpc.Conn, route *transfer.Route, cache *files.Cache, what Selection) *Sender {
	return &Sender{link: link, route: route, cache: cache, what: what}
}

// IsTransient reports whether an error of [Sender.Send] is a refusal by the cluster that another try may overcome.
func IsTransient(err error) bool {
	return errors.Is(err, apierr.Limit) || errors.Is(err, apierr.Unavailable) || errors.Is(err, apierr.Conflict)
}

// Send stores what [Pack] writes. If that leaves some files out, it stores the others and the reason, and then fails.
func (s *Sender) Send(ctx context.Context) error {
	own := &ownCopy{cache: s.cache}
	begin := func() (direct bool, err error) {
		reply, err := s.call(ctx, &weftv1.PutResultRequest{Begin: &s.minBytes})
		if errors.Is(err, apierr.Invalid) { // during an upgrade, from a clientapi that takes only chunks
			return false, nil
		}
		own.decide(reply.GetWanted())
		return reply.GetDirect(), err
	}
	if s.minBytes > 0 { // so that they are packed again only when they may fit
		if _, err := begin(); err != nil {
			return err
		}
	}
	hash := sha256.New()
	upload := s.route.Upload(ctx, begin, func(ctx context.Context, offset int64, data []byte, part *weftv1.Part) (*weftv1.PutReply, error) {
		return s.call(ctx, &weftv1.PutResultRequest{Offset: offset, Data: data, Part: part})
	})
	missing, err := Pack(ctx, s.what, io.MultiWriter(upload, hash, own))
	offset, last, flushErr := upload.Flush()
	if err = cmp.Or(err, flushErr); err == nil {
		_, err = s.call(ctx, &weftv1.PutResultRequest{Offset: offset, Data: last, Sha256: hex.EncodeToString(hash.Sum(nil))})
	}
	if err == nil && missing == nil && s.what.Succeeded {
		own.copy.Keep(s.what.Start.User, hex.EncodeToString(hash.Sum(nil)), offset+int64(len(last)))
	} else {
		own.copy.Keep(s.what.Start.User, "", 0)
	}
	if errors.Is(err, apierr.Limit) {
		s.minBytes = max(s.minBytes, offset+int64(len(last)))
	}
	if err != nil && offset > 0 && ctx.Err() == nil {
		_, _ = begin() // which frees the room of the chunks, so that other results may finish
	}
	return cmp.Or(err, missing)
}

func (s *Sender) call(ctx context.Context, r *weftv1.PutResultRequest) (*weftv1.PutReply, error) {
	var reply weftv1.PutReply
	r.ContainerId = s.what.Folder.ID.String()
	return &reply, s.link.Call(ctx, "result-put", r, &reply)
}

// ownCopy keeps results on the node too, if the cluster says that another task will read them. It says so only of those that
// pass one chunk, so that much is held until then. Smaller ones are as quick to fetch.
type ownCopy struct {
	cache   *files.Cache
	decided bool
	head    []byte
	copy    *files.Copy // nil unless they are wanted
}

func (c *ownCopy) decide(wanted bool) {
	if wanted && !c.decided {
		made := make(chan *files.Copy)
		go func() { made <- c.cache.NewCopy() }() // this thread may have the rights of the container's account
		c.copy = <-made
		_, _ = c.copy.Write(c.head) // it never fails
	}
	c.decided, c.head = true, nil
}

func (c *ownCopy) Write(p []byte) (int, error) {
	if !c.decided {
		c.head = append(c.head, p...)
	}
	return c.copy.Write(p)
}

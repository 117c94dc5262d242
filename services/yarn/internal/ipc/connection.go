package ipc

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

const (
	greetTime = 30 * time.Second
	idleTime  = 5 * time.Minute // clients ping every minute while they wait
	writeTime = time.Minute
	drainTime = 2 * time.Second

	// maxCalls are served at once on one connection. Later ones are not read until there is room.
	maxCalls = 8

	protobufKind = 2
)

type connection struct {
	server *Server
	socket net.Conn
	reader *bufio.Reader
}

func (c *connection) serve(ctx context.Context) {
	defer c.socket.Close()
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	fault, ok := errors.AsType[*Exception](c.serveCalls(ctx))
	if !ok {
		return // the peer is gone, or silent
	}
	c.server.Log.Info("refused a connection", zap.Stringer("from", c.socket.RemoteAddr()), zap.Error(fault))
	detail := hadooppb.ReplyHeader_UNAUTHORIZED
	if fault.Class == badFrame {
		detail = hadooppb.ReplyHeader_BAD_HEADER
	}
	if c.write(failure(replyHeader(callFatal, nil, hadooppb.ReplyHeader_FATAL), fault, detail)) == nil {
		// To close with bytes unread would reset the connection, and the client would try again without having seen why.
		_ = c.socket.SetReadDeadline(time.Now().Add(drainTime))
		_, _ = io.Copy(io.Discard, c.reader)
	}
}

func (c *connection) serveCalls(ctx context.Context) error {
	if err := c.socket.SetReadDeadline(time.Now().Add(greetTime)); err != nil {
		return err
	}
	caller, err := c.handshake()
	if err != nil {
		return err
	}
	limit := uint32(maxFrame)
	if caller.Token != nil {
		limit = maxProvenFrame
	}
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	defer calls.Wait() //nolint:errcheck // a reply that cannot be written closes the socket
	for {
		if err := c.socket.SetReadDeadline(time.Now().Add(idleTime)); err != nil {
			return err
		}
		header, rest, err := c.read(limit)
		switch {
		case err != nil:
			return err
		case header.GetCallId() == callPing:
		case header.GetCallId() < 0 || header.GetKind() != protobufKind:
			return Throw(badFrame, "a frame with call id %d and kind %d is not a protobuf call", header.GetCallId(), header.GetKind())
		default:
			calls.Go(func() error { return c.answer(ctx, caller, header, rest) })
		}
	}
}

func (c *connection) answer(ctx context.Context, caller Caller, header *hadooppb.CallHeader, rest frame) error {
	reply, err := c.server.call(ctx, caller, rest)
	switch {
	case ctx.Err() != nil: // the client sends it again, to the next gateway
		return ctx.Err()
	case err == nil:
		return c.succeed(header.GetCallId(), header, cmp.Or[proto.Message](reply, &hadooppb.Empty{}))
	}
	fault, detail := ExceptionOf(err), hadooppb.ReplyHeader_APPLICATION
	if fault.Class == noSuchMethod {
		detail = hadooppb.ReplyHeader_NO_SUCH_METHOD
	}
	return c.write(failure(replyHeader(header.GetCallId(), header, hadooppb.ReplyHeader_ERROR), fault, detail))
}

func (c *connection) read(limit uint32) (*hadooppb.CallHeader, frame, error) {
	rest, err := readFrame(c.reader, limit)
	if err != nil {
		return nil, nil, err
	}
	var header hadooppb.CallHeader
	err = rest.next(&header)
	return &header, rest, err
}

func (c *connection) succeed(id int32, call *hadooppb.CallHeader, reply proto.Message) error {
	return c.write(replyHeader(id, call, hadooppb.ReplyHeader_SUCCESS), reply)
}

// write needs no lock, since a socket keeps each Write whole.
func (c *connection) write(messages ...proto.Message) error {
	data, err := encodeFrame(messages...)
	if err != nil {
		c.server.Log.Error("dropped a connection", zap.Error(err))
	} else if err = c.socket.SetWriteDeadline(time.Now().Add(writeTime)); err == nil {
		_, err = c.socket.Write(data)
	}
	if err != nil {
		c.socket.Close()
	}
	return err
}

func replyHeader(id int32, call *hadooppb.CallHeader, status hadooppb.ReplyHeader_Status) *hadooppb.ReplyHeader {
	return &hadooppb.ReplyHeader{
		CallId: new(uint32(id)), Status: &status, ServerVersion: new(uint32(version)),
		ClientId: call.GetClientId(), RetryCount: new(call.GetRetryCount()),
	}
}

func failure(header *hadooppb.ReplyHeader, fault *Exception, detail hadooppb.ReplyHeader_Detail) *hadooppb.ReplyHeader {
	header.ExceptionClass, header.Message, header.Detail = new(string(fault.Class)), &fault.Message, &detail
	return header
}

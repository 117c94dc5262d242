package hdfs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

// maxReply is far above a page of a listing, or the blocks of a file that a node has room for.
const maxReply = 8 << 20

// refusal is a failure that no other NameNode, and no later try, would mend.
type refusal string

func (r refusal) Error() string { return string(r) }

// link is the connections to one NameNode, and to its DataNodes. The library takes no context, and hides why a NameNode
// failed, so both are dealt with beneath it.
type link struct {
	client  *gohdfs.Client
	ctx     context.Context //nolint:containedctx // the library dials with none
	cancel  context.CancelFunc
	silence time.Duration
	trusted bool                  // the node's own settings name the NameNode
	failed  atomic.Pointer[error] // why the NameNode was first lost
}

func newLink(ctx context.Context, silence time.Duration, trusted bool) *link {
	l := &link{silence: silence, trusted: trusted}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

func (l *link) close() {
	l.cancel()
	if l.client != nil {
		_ = l.client.Close() // its connection is being closed already
	}
}

func (l *link) fail(err error) error {
	if err != nil {
		l.failed.CompareAndSwap(nil, &err)
	}
	return err
}

func (l *link) failure() error {
	if err := l.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *link) dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: l.silence}).DialContext(l.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &timedConn{Conn: conn, silence: l.silence, forget: context.AfterFunc(l.ctx, func() { conn.Close() })}, nil
}

func (l *link) dialDataNode(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := l.dial(network, address)
	if err != nil || l.trusted {
		return conn, err
	}
	return newDataNodeConn(conn), nil
}

func (l *link) dialNameNode(_ context.Context, network, address string) (net.Conn, error) {
	if err := l.failure(); err != nil {
		return nil, err
	}
	conn, err := l.dial(network, address)
	if err != nil {
		return nil, l.fail(err)
	}
	return &nameNodeConn{Conn: conn, link: l, from: bufio.NewReader(conn)}, nil
}

// timedConn fails when its peer is silent for too long, and when its link is closed.
type timedConn struct {
	net.Conn
	silence time.Duration
	forget  func() bool
}

func (c *timedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.silence)) // if it fails, so does the read
	n, err := c.Conn.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("%s sent nothing for %v", c.RemoteAddr(), c.silence)
	case errors.Is(err, io.EOF): // the library would take it for the end of a block, and ask the same DataNode for ever
		err = fmt.Errorf("%s closed the connection", c.RemoteAddr())
	}
	return n, err
}

func (c *timedConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.silence)) // likewise
	return c.Conn.Write(p)
}

func (c *timedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

// nameNodeConn looks at each reply before the library does.
type nameNodeConn struct {
	net.Conn
	link     *link
	from     io.Reader
	reply    bytes.Buffer // what the library has yet to read of the last
	isStatus bool         // the last call asked about a file
}

func (c *nameNodeConn) Write(p []byte) (int, error) {
	c.isStatus = bytes.Contains(p, []byte("\x0a\x0bgetFileInfo"))
	n, err := c.Conn.Write(p)
	return n, c.link.fail(err)
}

func (c *nameNodeConn) Read(p []byte) (int, error) {
	if c.reply.Len() == 0 {
		if err := c.readReply(); err != nil {
			return 0, c.link.fail(err)
		}
	}
	return c.reply.Read(p)
}

const errProtocol = refusal("what answers there is not a NameNode; the port must be that of its RPC, which is often 8020 or 9000")

func (c *nameNodeConn) readReply() error {
	if _, err := io.CopyN(&c.reply, c.from, 4); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(c.reply.Bytes())
	if size > maxReply {
		return errProtocol
	}
	if _, err := io.CopyN(&c.reply, c.from, int64(size)); err != nil {
		return err
	}
	rest := c.reply.Bytes()[4:]
	var header hadooppb.ReplyHeader
	encoded, n := protowire.ConsumeBytes(rest)
	if n < 0 || proto.Unmarshal(encoded, &header) != nil {
		return errProtocol
	}
	rest = rest[n:]
	body, n := protowire.ConsumeBytes(rest)
	switch {
	case len(rest) > 0 && n != len(rest): // the library would panic, perhaps in a goroutine of its own
		return errProtocol
	case strings.Contains(header.GetMessage(), "SIMPLE authentication is not enabled"):
		return refusal("that HDFS demands Kerberos, which Weft does not support")
	case header.GetStatus() == hadooppb.ReplyHeader_FATAL:
		return refusal("the NameNode refuses the connection: " + firstLine(header.GetMessage()))
	case strings.HasSuffix(header.GetExceptionClass(), ".StandbyException"):
		return errors.New("it is on standby")
	case c.isStatus:
		return checkStatus(body)
	}
	return nil
}

// checkStatus refuses the files that the library would read wrongly, or ask a key server about with no time limit.
func checkStatus(reply []byte) error {
	var status gohdfs.FileStatus
	for len(reply) > 0 {
		field, kind, n := protowire.ConsumeField(reply)
		if n < 0 {
			return errProtocol
		}
		if field == 1 && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(reply)
			encoded, _ := protowire.ConsumeBytes(reply[tag:])
			if (proto.UnmarshalOptions{Merge: true, AllowPartial: true}).Unmarshal(encoded, &status) != nil {
				return errProtocol
			}
		}
		reply = reply[n:]
	}
	switch {
	case status.GetFileEncryptionInfo() != nil:
		return refusal("Weft does not support encrypted files; copy it out of its encryption zone")
	case status.GetEcPolicy() != nil && status.GetLength() > 0:
		return refusal("Weft does not support erasure-coded files; copy it to a folder that has `hdfs ec -setPolicy -replicate`")
	}
	return nil
}

// firstLine leaves out Java's stack trace.
func firstLine(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return fmt.Sprintf("%.500s", line)
}

package hdfs

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

const (
	maxPacket     = 16 << 20 // Hadoop's own limit
	maxBlockReply = 1 << 20
	checksumBytes = 4
)

var (
	errDataNode  = errors.New("what answers there is not a DataNode")
	errEncrypted = errors.New("that HDFS encrypts its transfers, which a node takes only from one that its yarn.hdfs names")

	// saslMagic begins the handshake for an encrypted transfer.
	saslMagic = []byte{0xDE, 0xAD, 0xBE, 0xEF}
)

// dataNodeConn looks at each packet's header before the library does, which allocates whatever that asks for.
// It is for a DataNode that a user's own NameNode may have named.
type dataNodeConn struct {
	net.Conn
	from *bufio.Reader

	checksum *hadooppb.BlockReply_Checksum // nil until the reply has come
	checked  bytes.Buffer                  // what the library has yet to read of the reply, or of the last header
	left     int64                         // of the checksums and data after that
}

func newDataNodeConn(conn net.Conn) *dataNodeConn {
	return &dataNodeConn{Conn: conn, from: bufio.NewReader(conn)}
}

func (c *dataNodeConn) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, saslMagic) { // no header could be seen after that
		return 0, errEncrypted
	}
	return c.Conn.Write(p)
}

func (c *dataNodeConn) Read(p []byte) (n int, err error) {
	if c.checked.Len() == 0 && c.left == 0 {
		if c.checksum == nil {
			err = c.readReply()
		} else {
			err = c.readHeader()
		}
		if err != nil {
			c.checked.Reset()
			return 0, errors.Join(err, c.Close())
		}
	}
	if c.checked.Len() > 0 {
		return c.checked.Read(p)
	}
	n, err = c.from.Read(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	return n, err
}

// readMessage reads a message of a known length, and keeps its bytes for the library.
func (c *dataNodeConn) readMessage(length int64, into proto.Message) error {
	start := c.checked.Len()
	if _, err := io.CopyN(&c.checked, c.from, length); err != nil {
		return err
	}
	if proto.Unmarshal(c.checked.Bytes()[start:], into) != nil {
		return errDataNode
	}
	return nil
}

func (c *dataNodeConn) readReply() error {
	length, err := binary.ReadUvarint(c.from)
	if err != nil {
		return err
	}
	if length > maxBlockReply {
		return errDataNode
	}
	c.checked.Write(binary.AppendUvarint(nil, length))
	var reply hadooppb.BlockReply
	err = c.readMessage(int64(length), &reply)
	c.checksum = &hadooppb.BlockReply_Checksum{} // a refusal has none
	proto.Merge(c.checksum, reply.GetLayout().GetChecksum())
	return err
}

func (c *dataNodeConn) readHeader() error {
	const lengths = 6 // the packet's, which the library ignores, and then the header's
	if _, err := io.CopyN(&c.checked, c.from, lengths); err != nil {
		return err
	}
	var header hadooppb.PacketHeader
	if err := c.readMessage(int64(binary.BigEndian.Uint16(c.checked.Bytes()[4:])), &header); err != nil {
		return err
	}
	data, chunk := int64(header.GetDataBytes()), int64(c.checksum.GetChunkBytes())
	if data < 0 || chunk == 0 {
		return errDataNode
	}
	length := data
	if c.checksum.GetType() != 0 {
		length += (data + chunk - 1) / chunk * checksumBytes
	}
	if length > maxPacket {
		return errDataNode
	}
	c.left = length
	return nil
}

package hdfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

func blockReply(chunkBytes uint32) []byte {
	const crc32c = 2
	checksum := &hadooppb.BlockReply_Checksum{Type: new(int32(crc32c)), ChunkBytes: &chunkBytes}
	return protowire.AppendBytes(nil, must(proto.Marshal(&hadooppb.BlockReply{Layout: &hadooppb.BlockReply_Layout{Checksum: checksum}})))
}

func packetHeader(dataBytes int32) []byte {
	header := must(proto.Marshal(&hadooppb.PacketHeader{DataBytes: &dataBytes}))
	return append(binary.BigEndian.AppendUint16(make([]byte, 4), uint16(len(header))), header...)
}

func TestTheLibraryNeverSeesAPacketThatAsksForTooMuch(t *testing.T) {
	good := slices.Concat(blockReply(512), packetHeader(513), make([]byte, 2*checksumBytes+513), packetHeader(0))
	for name, tc := range map[string]struct{ passed, stopped []byte }{
		"gigabytes":                  {good, packetHeader(math.MaxInt32)},
		"a negative length":          {good, packetHeader(-1)},
		"a checksum for each byte":   {blockReply(1), packetHeader(maxPacket / 2)},
		"chunks of nothing":          {blockReply(0), packetHeader(1)},
		"a reply that is a gigabyte": {nil, binary.AppendUvarint(nil, 1<<30)},
	} {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			_, _ = theirs.Write(slices.Concat(tc.passed, tc.stopped)) // the test sees what arrives
		}()
		if got, err := io.ReadAll(newDataNodeConn(ours)); !bytes.Equal(got, tc.passed) || !errors.Is(err, errDataNode) {
			t.Errorf("%s: %d bytes passed, of %d, and then %v", name, len(got), len(tc.passed), err)
		}
	}
}

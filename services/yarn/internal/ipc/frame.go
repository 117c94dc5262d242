package ipc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	// maxFrame is far below Hadoop's 128 MiB, and above what Weft takes in one request.
	maxFrame = 4 << 20

	// maxProvenFrame is for the holder of a token. A master sends all its counts in one frame when it registers again.
	maxProvenFrame = 32 << 20

	// maxGreeting bounds the frames of a caller that has not yet said who it is.
	maxGreeting = 16 << 10
)

// frame is what is left to read of some messages, each with its length in front.
type frame []byte

// readFrame returns an [*Exception] for a frame that is too long, and else only the reader's errors.
func readFrame(r io.Reader, limit uint32) (frame, error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > limit {
		return nil, Throw(badFrame, "the frame has %d bytes, and the limit is %d", length, limit)
	}
	var body bytes.Buffer // it grows with what arrives, and not with what is announced
	_, err := io.CopyN(&body, r, int64(length))
	return body.Bytes(), err
}

func (f *frame) next(into proto.Message) error {
	body, n := protowire.ConsumeBytes(*f)
	err := protowire.ParseError(n)
	if err == nil {
		*f, err = (*f)[n:], proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, into)
	}
	if err != nil {
		return Throw(badFrame, "its %s cannot be read: %v", into.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}

func encodeFrame(messages ...proto.Message) ([]byte, error) {
	data := make([]byte, 4)
	for _, m := range messages {
		body, err := proto.Marshal(m)
		if err != nil {
			return nil, fmt.Errorf("encode the reply: %w", err)
		}
		data = protowire.AppendBytes(data, body)
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-4))
	return data, nil
}

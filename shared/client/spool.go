package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

const (
	// A spool moves to a file when it passes the first, or all spools together pass the second.
	spoolMemory, allSpoolsMemory = 1 << 20, 32 << 20

	// spoolFolder is for when TMPDIR names none. On many systems /tmp is memory.
	spoolFolder = "/var/tmp"
)

// spool holds one container's output, each byte once, in the order in which it came.
type spool struct {
	stdout, stderr progress
	segments       []segment
	buffer         []byte   // until there is a file
	file           *os.File // which has no name
	failed         bool     // it takes nothing more
	ahead          bool     // its container's start has yet to be heard of
}

type progress struct {
	length, cut int64
	ended       bool
}

// segment is a run of bytes of one stream, and how many are missing before it.
type segment struct {
	stderr      bool
	cut, length int64
}

func (s *spool) length() int64 { return s.stdout.length + s.stderr.length }

// add counts what it holds in memory, which all spools share.
func (s *spool) add(chunk *weftv1.LogChunk, memory *int64) error {
	stream := &s.stdout
	if chunk.GetStderr() {
		stream = &s.stderr
	}
	if s.failed {
		return nil
	}
	data, cut := unseen(chunk, stream.length)
	if err := s.write(data, memory); err != nil {
		s.failed = true
		return fmt.Errorf("output cannot be held on this machine: %w; set TMPDIR to a folder with room", err)
	}
	if last := len(s.segments) - 1; last >= 0 && cut == 0 && s.segments[last].stderr == chunk.GetStderr() {
		s.segments[last].length += int64(len(data))
	} else if cut > 0 || len(data) > 0 {
		s.segments = append(s.segments, segment{chunk.GetStderr(), cut, int64(len(data))})
	}
	*stream = progress{stream.length + cut + int64(len(data)), stream.cut + cut, stream.ended || chunk.GetLast()}
	return nil
}

func (s *spool) write(data []byte, memory *int64) error {
	if s.file == nil && (len(data) == 0 || len(s.buffer)+len(data) <= spoolMemory && *memory+int64(len(data)) <= allSpoolsMemory) {
		s.buffer, *memory = append(s.buffer, data...), *memory+int64(len(data))
		return nil
	}
	if s.file == nil {
		file, err := os.CreateTemp(cmp.Or(os.Getenv("TMPDIR"), spoolFolder), "weft-output-")
		if err != nil {
			return err
		}
		_, err = file.Write(s.buffer)
		if err = errors.Join(os.Remove(file.Name()), err); err != nil {
			return errors.Join(err, file.Close())
		}
		s.file, s.buffer, *memory = file, nil, *memory-int64(len(s.buffer))
	}
	_, err := s.file.Write(data)
	return err
}

func (s *spool) replay(id ids.Container, yield func(Chunk, error) bool) error {
	var content io.ReaderAt = bytes.NewReader(s.buffer)
	if s.file != nil {
		content = s.file
	}
	var offset int64
	for _, g := range s.segments {
		for g.cut > 0 || g.length > 0 {
			data := make([]byte, min(g.length, launch.ChunkSize))
			if n, err := content.ReadAt(data, offset); n < len(data) {
				return fmt.Errorf("read the output of %s back from its temporary file: %w", id, err)
			}
			if !yield(Chunk{Container: id, Stderr: g.stderr, Data: data, Cut: g.cut}, nil) {
				return errLoopLeft
			}
			offset, g.length, g.cut = offset+int64(len(data)), g.length-int64(len(data)), 0
		}
	}
	return nil
}

func (s *spool) close(memory *int64) {
	*memory -= int64(len(s.buffer))
	s.buffer = nil
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
}

package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// maxHeld bounds the starts of lines that wait for their ends. Beyond it they are printed, and a line may come in pieces.
	maxHeld = 4 << 20
	// heldOverhead is about what holding one costs, beside its bytes.
	heldOverhead = 128
	// writeSize is how much is gathered for one write. A chunk of short lines grows many times over with its labels.
	writeSize = 64 << 10
)

// PrintLabelled is [PrintOutput] with its container's label before each line. Lines of different containers are not
// mixed, and a last line that lacks its end is given one.
func PrintLabelled(output iter.Seq2[client.Chunk, error], label func(ids.Container) (string, error), stdout, stderr io.Writer) error {
	streams := map[bool]*labelledStream{false: newLabelledStream(stdout), true: newLabelledStream(stderr)}
	copyAll := func() error {
		for chunk, err := range output {
			if err != nil {
				return err
			}
			name, err := label(chunk.Container)
			if err != nil {
				return err
			}
			stream := streams[chunk.Stderr]
			if chunk.Cut > 0 {
				stream.release(chunk.Container)
				stream.endLine()
				streams[true].endLine()
				streams[true].out = fmt.Appendf(streams[true].out, "%s: %s", name, cutNote(chunk))
				streams[true].flush()
			}
			stream.add(chunk.Container, name, chunk.Data)
			if stream.err != nil {
				return nil
			}
		}
		return nil
	}
	err := copyAll()
	return cmp.Or(errors.Join(streams[false].close(), streams[true].close()), err)
}

type heldLine struct {
	label string
	text  []byte
}

type labelledStream struct {
	to   io.Writer
	out  []byte // yet to be written
	err  error  // of the first write that failed
	held map[ids.Container]heldLine
	size int           // of what is held
	open ids.Container // whose line is partly printed, if anyone's
}

func newLabelledStream(to io.Writer) *labelledStream {
	return &labelledStream{to: to, held: map[ids.Container]heldLine{}}
}

func (s *labelledStream) add(from ids.Container, label string, data []byte) {
	for line := range bytes.Lines(data) {
		if line[len(line)-1] == '\n' || s.open == from {
			s.release(from)
			s.print(from, label, line)
			continue
		}
		start, had := s.held[from]
		if !had {
			s.size += heldOverhead
		}
		s.held[from], s.size = heldLine{label, append(start.text, line...)}, s.size+len(line)
	}
	if s.size > maxHeld {
		s.releaseAll()
	}
	s.flush()
}

func (s *labelledStream) print(from ids.Container, label string, text []byte) {
	if s.open != from {
		s.endLine()
		s.out = append(append(s.out, label...), ": "...)
	}
	s.out, s.open = append(s.out, text...), from
	if text[len(text)-1] == '\n' {
		s.open = ids.Container{}
	}
	if len(s.out) >= writeSize {
		s.flush()
	}
}

func (s *labelledStream) endLine() {
	if s.open != (ids.Container{}) {
		s.out, s.open = append(s.out, '\n'), ids.Container{}
	}
}

func (s *labelledStream) release(from ids.Container) {
	if start, had := s.held[from]; had {
		delete(s.held, from)
		s.size -= heldOverhead + len(start.text)
		s.print(from, start.label, start.text)
	}
}

func (s *labelledStream) releaseAll() {
	for _, from := range slices.SortedFunc(maps.Keys(s.held), func(a, b ids.Container) int { return cmp.Compare(a.Number, b.Number) }) {
		s.release(from)
	}
}

func (s *labelledStream) flush() {
	if len(s.out) > 0 && s.err == nil {
		_, s.err = s.to.Write(s.out)
	}
	s.out = s.out[:0]
}

func (s *labelledStream) close() error {
	s.releaseAll()
	s.endLine()
	s.flush()
	return s.err
}

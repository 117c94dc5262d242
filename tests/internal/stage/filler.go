package stage

import (
	"errors"
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// Filler makes the journal grow, and leaves the state as it was.
type Filler struct {
	*cluster.Master
	last int64
}

// NewFiller registers the master of a new application.
func NewFiller(t *testing.T, c *cluster.Cluster) *Filler {
	t.Helper()
	f := &Filler{Master: c.Unmanaged()}
	expect.Accepted(t, f.Caller, "register", "{}")
	return f
}

// Write adds 100 KiB.
func (f *Filler) Write() error {
	f.last++
	ask := &weftv1.Ask{Id: f.last, Count: 1, Launch: &weftv1.Launch{Command: []string{"true", strings.Repeat("x", 100<<10)}}}
	return f.Call("allocate", &weftv1.AllocateRequest{Asks: []*weftv1.Ask{ask}, Cancels: []int64{f.last}}, new(weftv1.AllocateReply))
}

// WriteWhenThereIsRoom is [Filler.Write] for a test that could outrun the history writer, on a busy machine.
func (s *Stage) WriteWhenThereIsRoom(f *Filler) {
	s.T.Helper()
	cluster.Repeat(s.T, "room in the journal", func() bool {
		err := f.Write()
		if e, ok := errors.AsType[*apierr.Error](err); ok && e.Code == apierr.Limit && e.Retry {
			return false
		}
		s.Must(err)
		return true
	})
}

// PurgeAll writes until all that the journal holds now has been purged.
func (s *Stage) PurgeAll(f *Filler) {
	s.T.Helper()
	js := s.Core()
	end := cluster.Held(s.T, js, "WEFT_EVENTS").LastSeq
	cluster.Repeat(s.T, "a purge", func() bool {
		s.WriteWhenThereIsRoom(f)
		return cluster.Held(s.T, js, "WEFT_EVENTS").FirstSeq > end
	})
}

package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// recentExecs is how many of a container's execs are known again if their request is repeated.
	recentExecs = 64

	execProgramsBytes = 512
	morePrograms      = "…"
)

// OwnContainer returns a container that its node has been told to run, if it is the user's. No admin has another's.
func (s *State) OwnContainer(user ids.User, id ids.Container) (*Container, error) {
	switch c := s.Container(id); {
	case c == nil:
		return nil, apierr.New(apierr.NotFound, "", "%s is not running", id)
	case c.App().User != user:
		return nil, apierr.New(apierr.Forbidden, "", "%s belongs to %s, and nobody else may reach into it", id, c.App().User)
	case !c.Started: // as a gang's members are, between their grant and their launch
		return nil, &apierr.Error{Code: apierr.Conflict, Message: fmt.Sprintf("%s has yet to start", id), Retry: true}
	default:
		return c, nil
	}
}

// HasExec reports whether the command of a stream has been recorded.
func (c *Container) HasExec(stream uint64) bool { return slices.Contains(c.Execs.GetStreams(), stream) }

func (s *State) recordExec(e *journalpb.ExecRecorded) error {
	var c *Container
	if app := s.Apps.Get(AppNumber(e.GetApp())); app != nil {
		c = app.Containers.Get(ids.ContainerNumber(e.GetContainer()))
	}
	if c == nil {
		return fmt.Errorf("an exec names container %d of application %d, which is not live", e.GetContainer(), e.GetApp())
	}
	streams := c.Execs.GetStreams()
	c.Execs = &journalpb.SavedExecs{
		Count: c.Execs.GetCount() + 1, Programs: withProgram(c.Execs.GetPrograms(), e.GetProgram()),
		Streams: slices.Concat(streams[max(0, len(streams)-recentExecs+1):], []uint64{e.GetStream()}),
	}
	return nil
}

func withProgram(list, program string) string {
	switch {
	case list == "":
		return cmp.Or(program, morePrograms)
	case strings.Contains(","+list+",", ","+program+",") || strings.HasSuffix(list, morePrograms) && len(list) > execProgramsBytes/2:
		return list
	case len(list)+len(program)+len(",,"+morePrograms) > execProgramsBytes:
		return list + "," + morePrograms
	}
	return list + "," + program
}

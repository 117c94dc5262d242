package engine

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// recordExec notes a command for the container's finish record. It decides nothing else.
func (e *Engine) recordExec(r *journalpb.RecordExec) error {
	id, err := check.ID("container_id", r.GetContainerId(), ids.ParseContainer)
	if err != nil {
		return err
	}
	c, err := e.state.OwnContainer(ids.User(r.GetUser()), id)
	switch {
	case err != nil || c.HasExec(r.GetStream()):
		return err
	case e.state.Full:
		return apierr.New(apierr.Limit, "", "%s; %s", state.FullCause, state.FullRemedy)
	}
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ExecRecorded{ExecRecorded: &journalpb.ExecRecorded{
		App: id.App().Number, Container: int64(c.Number), Stream: r.GetStream(), Program: check.Cut(r.GetProgram(), check.MaxProgram),
	}}})
	return nil
}

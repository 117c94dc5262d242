package why

import (
	"fmt"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/resource"
)

// namedUpstreams is how many applications a reason names.
const namedUpstreams = 10

var awaitedFormats = map[weftv1.Dependency_Kind]string{
	weftv1.Dependency_SUCCEEDED: "%s to succeed", weftv1.Dependency_ENDED: "%s to end", weftv1.Dependency_EACH: "tasks of %s to succeed",
}

func (e *Explainer) explainUpstreams(app *state.App) explanation {
	awaited := e.State.Awaited(app)
	if len(awaited) == 0 {
		return explanation{weftv1.Wait_DEPENDENCY, "the applications that it waited for have ended, and clientapi has yet to check their tasks", "wait"}
	}
	var parts []string
	for _, a := range awaited[:min(len(awaited), namedUpstreams)] {
		parts = append(parts, fmt.Sprintf(awaitedFormats[a.Kind], state.Title(a.App.ID, a.App.Name)))
	}
	if more := len(awaited) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	return explanation{weftv1.Wait_DEPENDENCY, "it waits for " + strings.Join(parts, ", and for "), fmt.Sprintf("wait, or see `weft app why %s`", awaited[0].App.ID)}
}

// unaskedWait explains an application that has no ask to show for its wait, since its master asks only for tasks that can
// run. It returns nil if there is nothing to explain.
func (e *Explainer) unaskedWait(app *state.App) *weftv1.Wait {
	var x explanation
	switch {
	case !app.Admitted:
		x = e.explainHold(app)
	case len(e.State.Awaited(app)) > 0:
		x = e.explainUpstreams(app)
	default:
		return nil
	}
	size := queues.TaskSize(app.Queue, resource.FromProto(app.Batch.GetBatch().GetResources()))
	return &weftv1.Wait{Pending: app.TasksUnasked(), Resources: size.Proto(), Cause: x.cause, Reason: x.reason, Remedy: x.remedy}
}

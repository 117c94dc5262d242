package why

import (
	"fmt"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

func (e *Explainer) explainBegin(app *state.App) explanation {
	left := max(app.Begin.Sub(e.State.Now.Wall), 0).Round(time.Second)
	return explanation{weftv1.Wait_BEGIN_TIME, fmt.Sprintf("its begin time is %s, in %s", state.Date(app.Begin), left), "wait, or kill it and submit it with another begin time"}
}

// explainWindow is for an ask that the nodes could hold but for a window.
func (e *Explainer) explainWindow(ask *state.Ask, w *state.Window) explanation {
	left := w.Start.Sub(e.State.Now.Wall).Truncate(time.Second)
	if !w.Start.After(e.State.Now.Wall) {
		return explanation{weftv1.Wait_MAINTENANCE, fmt.Sprintf("the nodes that it needs are in %s until %s", w.Title(), state.Date(w.End)), "wait"}
	}
	limit, setting := "with no time limit", "timeout"
	if ask.TimeLimit > 0 {
		limit = "with its time limit of " + ask.TimeLimit.String()
	}
	if ask.Master() {
		setting = "max_lifetime"
	}
	return explanation{
		weftv1.Wait_MAINTENANCE,
		fmt.Sprintf("%s it would run into %s, from %s until %s", limit, w.Title(), state.Date(w.Start), state.Date(w.End)),
		fmt.Sprintf("give it a %s of less than %s, or wait until the window is over", setting, left),
	}
}

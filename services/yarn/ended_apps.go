package yarn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/logs"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	stderrTail = 4096 // bytes, as in YARN

	// logDelay is how long after a container's end its last output is waited for.
	logDelay = 3 * time.Second
)

// recall reports on an application, from history if the scheduler has forgotten it. The error is [apierr.NotFound] if both have.
func (u user) recall(ctx context.Context, id ids.App) (*weftv1.Application, error) {
	var shown weftv1.ShowAppReply
	if err := u.Call(ctx, "app-show", &weftv1.ShowAppRequest{ApplicationId: id.String()}, &shown); !errors.Is(err, apierr.NotFound) {
		return shown.GetApplication(), err
	}
	var past weftv1.ShowHistoryReply
	if err := u.Call(ctx, "history-show", &weftv1.ShowHistoryRequest{Id: id.String(), Sample: true}, &past); err != nil {
		return nil, err
	}
	start, finish := past.GetSummary().GetApplication().GetStart(), past.GetSummary().GetApplication().GetFinish()
	app := &weftv1.Application{
		Id: id.String(), Name: start.GetName(), Type: start.GetType(), User: start.GetUser(), SubmittedAt: start.GetSubmittedAt(),
		State: finish.GetState(), FinalStatus: finish.GetFinalStatus(), Diagnostics: finish.GetDiagnostics(), FinishedAt: finish.GetFinishedAt(),
	}
	for _, records := range past.GetAttempts() {
		if start := records.GetStart(); start != nil {
			app.Attempts = append(app.Attempts, &weftv1.Attempt{Id: start.GetId(), MasterContainerId: start.GetMasterContainerId(), Node: start.GetHost()})
		}
	}
	return app, nil
}

// lastMaster returns the container of an application's last master, or "".
func lastMaster(app *weftv1.Application) string {
	if attempts := app.GetAttempts(); len(attempts) > 0 {
		return attempts[len(attempts)-1].GetMasterContainerId()
	}
	return ""
}

// diagnostics adds its master's last words to those of an application that has run out of attempts, if the user may
// read them. They are all that says why a master could not start.
func (s *Service) diagnostics(ctx context.Context, u user, app *weftv1.Application) string {
	master := lastMaster(app)
	if app.GetState() != weftv1.AppState_FAILED || master == "" {
		return app.GetDiagnostics()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*logDelay) // the outcome does not wait for storage or history that is down
	defer cancel()
	var written int64
	if time.Since(app.GetFinishedAt().AsTime()) < logDelay {
		var past weftv1.ShowHistoryReply
		if u.Call(ctx, "history-show", &weftv1.ShowHistoryRequest{Id: master}, &past) == nil && len(past.GetContainers()) > 0 {
			written = past.GetContainers()[0].GetFinish().GetOutputBytes()
		}
	}
	tail, err := logs.StderrTail(ctx, u.readLog, master, stderrTail, written, logDelay)
	if err != nil || len(tail) == 0 {
		return app.GetDiagnostics()
	}
	return fmt.Sprintf("%s\nThe standard error of %s ends with:\n%s", app.GetDiagnostics(), master, strings.ToValidUTF8(string(tail), ""))
}

func (u user) readLog(ctx context.Context, request *weftv1.ReadLogRequest) (*weftv1.ReadLogReply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	var reply weftv1.ReadLogReply
	return &reply, u.Call(ctx, "log-read", request, &reply)
}

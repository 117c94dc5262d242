package api

import (
	"errors"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestAReservedIDOutlivesARestart(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo"}})
	ann := c.User("ann")
	call := func(want, got error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	var reserved, again weftv1.ReserveAppReply
	reserve := &weftv1.ReserveAppRequest{ReservationId: uuid.NewString()}
	call(nil, ann.Call("app-reserve", reserve, &reserved))
	id := reserved.GetApplicationId()
	call(nil, ann.Call("app-reserve", &weftv1.ReserveAppRequest{ReservationId: uuid.NewString()}, &again)) // never used
	later := c.Unmanaged().Attempt.App.String()

	c.Kill(cluster.Scheduler, cluster.ClientAPI)
	c.Restart(cluster.Scheduler, cluster.ClientAPI)
	c.WaitReady()
	if call(nil, ann.Call("app-reserve", reserve, &again)); again.GetApplicationId() != id {
		t.Fatalf("a repeat gave %s after %s", again.GetApplicationId(), id)
	}
	call(apierr.NotFound, ann.Call("app-show", &weftv1.ShowAppRequest{ApplicationId: id}, &weftv1.ShowAppReply{}))
	submit := &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), ApplicationId: id, Unmanaged: true}
	call(apierr.Forbidden, c.User("bo").Call("submit", submit, &weftv1.SubmitReply{}))
	for range 2 {
		var reply weftv1.SubmitReply
		if call(nil, ann.Call("submit", submit, &reply)); reply.GetApplicationId() != id {
			t.Fatalf("it was submitted as %s, not %s", reply.GetApplicationId(), id)
		}
	}

	var list weftv1.ListAppsReply
	call(nil, ann.Call("app-list", &weftv1.ListAppsRequest{}, &list))
	if apps := list.GetApplications(); len(apps) != 2 || apps[0].GetId() != id || apps[1].GetId() != later {
		t.Errorf("got %v, want %s and %s", apps, id, later)
	}
	var shown weftv1.ShowClusterReply
	if call(nil, ann.Call("cluster-show", &weftv1.ShowClusterRequest{}, &shown)); shown.GetFinishedApps() != 0 || shown.GetAcceptedApps() != 2 {
		t.Errorf("got %v, want 2 accepted and none finished", &shown)
	}
	cluster.Eventually(t, "both in history", func() bool {
		var history weftv1.ListHistoryReply
		return ann.Call("history-list", &weftv1.ListHistoryRequest{}, &history) == nil && len(history.GetApplications()) == 2
	})
}

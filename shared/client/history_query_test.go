package client

import (
	"errors"
	"slices"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
)

func TestAFilterTakesStatusesInAnyCase(t *testing.T) {
	request, err := listRequest(history.Filter{Statuses: []status.Final{"failed", status.Killed}})
	if want := []weftv1.FinalStatus_Value{weftv1.FinalStatus_FAILED, weftv1.FinalStatus_KILLED}; err != nil || !slices.Equal(request.GetStatuses(), want) {
		t.Errorf("the statuses are %v (%v), want %v", request.GetStatuses(), err, want)
	}
	_, err = listRequest(history.Filter{Statuses: []status.Final{"done"}})
	if cause, ok := errors.AsType[*apierr.Error](err); !ok || cause.Field != "status" {
		t.Errorf("an unknown status gives %v, want an error about the field status", err)
	}
}

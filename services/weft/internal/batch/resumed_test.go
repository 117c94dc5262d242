package batch

import (
	"context"
	"slices"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
)

type askRecorder struct {
	session
	sent []ids.Ask
}

func (r *askRecorder) Ask(_ context.Context, asks ...am.Ask) error {
	for _, ask := range asks {
		r.sent = append(r.sent, ask.ID)
	}
	return nil
}

func TestALaterAttemptDoesNotRepeatTheAsksOfAnotherVersion(t *testing.T) {
	cluster := new(askRecorder)
	err := resumed{cluster, func(id ids.Ask) bool { return id <= 2 }}.Ask(t.Context(), am.Ask{ID: 1}, am.Ask{ID: 2}, am.Ask{ID: 3})
	if err != nil || !slices.Equal(cluster.sent, []ids.Ask{3}) {
		t.Errorf("it sent %v: %v", cluster.sent, err)
	}
}

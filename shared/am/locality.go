package am

import (
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/status"
)

// LocalityWait is how long an ask passes up room that is not beside its data. A wait that is nil is its queue's.
type LocalityWait struct {
	Node *time.Duration // how long it takes only its hosts
	Rack *time.Duration // how long after that it takes only their racks and its own
}

func (w LocalityWait) proto() *weftv1.LocalityWait {
	if w == (LocalityWait{}) {
		return nil
	}
	millis := func(d *time.Duration) *int64 {
		if d == nil {
			return nil
		}
		return new(d.Milliseconds())
	}
	return &weftv1.LocalityWait{NodeMs: millis(w.Node), RackMs: millis(w.Rack)}
}

// strictProto makes an unknown word one that the cluster refuses, so that a slip cannot loosen an ask.
func strictProto(strict status.Locality) weftv1.Locality_Value {
	value, known := weftv1.Locality_Value_value[string(strict)]
	if !known && strict != "" {
		return weftv1.Locality_ANY
	}
	return weftv1.Locality_Value(value)
}

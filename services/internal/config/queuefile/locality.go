package queuefile

import (
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

// LocalityWait is how long an ask waits for its hosts, and then for their racks. What is left out is inherited.
type LocalityWait struct {
	Node yamlfile.At[time.Duration] `yaml:"node"`
	Rack yamlfile.At[time.Duration] `yaml:"rack"`
}

// Proto returns nil if both waits are left out.
func (w LocalityWait) Proto() *weftv1.LocalityWait {
	if w == (LocalityWait{}) {
		return nil
	}
	millis := func(d yamlfile.At[time.Duration]) *int64 {
		if d.Line == 0 {
			return nil
		}
		return new(Millis(d.Value))
	}
	return &weftv1.LocalityWait{NodeMs: millis(w.Node), RackMs: millis(w.Rack)}
}

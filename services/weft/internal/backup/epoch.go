package backup

import (
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// numbersPerMilli is how fast the clock moves container numbers on. No cluster grants them so fast, and
// at 262 seconds to an epoch they last for 69 years.
const numbersPerMilli = 1 << 22

// epoch is where a restored cluster goes on. It all comes from the clock, since nothing else knows how
// far the cluster went after the backup, or whether the backup has been restored before.
type epoch struct {
	cluster int64               // the time in milliseconds: a part of new ids, and the floor of terms and sessions
	ceiling ids.ContainerNumber // for applications that are live; its high bits are the epoch's number
}

// nextEpoch returns an epoch above the state's even if the clock is behind.
func nextEpoch(s *state.State, now time.Time) epoch {
	cluster := max(now.UnixMilli(), s.Now.Wall.UnixMilli()+1, s.Cluster+1)
	for _, term := range s.Terms {
		cluster = max(cluster, int64(term)+1)
	}
	// Two restores may be too close to differ in the epoch's number, and then the low bits part them.
	ceiling := ids.EpochStart(s.Epoch+1) + ids.ContainerNumber(cluster-s.Cluster)*numbersPerMilli
	return epoch{cluster, ceiling}
}

package bench

import (
	"context"
	"math"
	"time"

	"github.com/weftrm/weft/services/internal/service/retry"
)

// idlePause is the rest that the cluster gets before each timed ask.
const idlePause = 10 * time.Millisecond

// GrantsResult is the speed from an ask to its master's hearing of the grant, which is then on disk.
type GrantsResult struct {
	Nodes   int     `json:"nodes"`
	Masters int     `json:"masters"`
	Grants  int     `json:"grants"`
	Rate    float64 `json:"grants_per_s"`

	IdleSamples int     `json:"idle_samples"`
	IdleMedian  float64 `json:"idle_p50_ms"`
	IdleP99     float64 `json:"idle_p99_ms"`
}

// Grants times single asks on an idle cluster, and then many from all the masters at once.
func Grants(ctx context.Context, s Setup, asks, samples int) (*GrantsResult, error) {
	r := &GrantsResult{Nodes: s.Nodes, Masters: s.Masters, Grants: asks, IdleSamples: samples}
	return r, withCluster(ctx, s, whole, (asks+samples)/s.Nodes+1, func(ctx context.Context, c *cluster) error {
		millis := make([]float64, samples)
		for i := range millis {
			if err := retry.Pause(ctx, idlePause); err != nil {
				return err
			}
			began := time.Now()
			if err := c.masters[0].obtain(ctx, 1); err != nil {
				return err
			}
			millis[i] = hundredths(1000 * time.Since(began).Seconds())
		}
		r.IdleMedian, r.IdleP99 = percentile(millis, 50), percentile(millis, 99)

		began := time.Now()
		err := c.eachMaster(ctx, func(ctx context.Context, i int, m *master) (err error) {
			for left := (asks + i) / s.Masters; left > 0 && err == nil; left -= asksInRequest {
				err = m.obtain(ctx, min(left, asksInRequest))
			}
			return err
		})
		r.Rate = math.Round(float64(asks) / time.Since(began).Seconds())
		return err
	})
}

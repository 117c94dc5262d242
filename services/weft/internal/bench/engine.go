// Package bench measures Weft under load.
//
// All but [Engine] make a temporary cluster in a process of its own, with credentials, a sync on every
// write, and history. Simulated nodes and masters each have their own connection and credentials, and
// speak the real protocol. A run fails unless what masters, nodes and history saw agrees.
//
// The cluster has one replica, and each container has its own ask. Scheduling never waits for history, which falls
// behind when the cores are full.
package bench

import (
	"context"
	"math"
	"slices"

	"github.com/weftrm/weft/services/scheduler/load"
)

// EngineResult is the speed of the engine alone.
type EngineResult struct {
	Nodes int          `json:"nodes"`
	Asks  int          `json:"asks"`
	Empty []EngineFill `json:"empty"`
	// On a full cluster with 1,000 applications waiting.
	Fragmented float64 `json:"fragmented_allocations_per_s"`
}

// EngineFill is the speed at which an empty cluster is filled.
type EngineFill struct {
	Apps int     `json:"apps"`
	Rate float64 `json:"allocations_per_s"`
	// What an allocation costs with ten times the nodes and asks, as a multiple.
	TenfoldCost float64 `json:"tenfold_cost"`
}

// Engine measures the scheduler's decisions with no storage or network. Each figure is the median of the rounds.
func Engine(ctx context.Context, nodes, rounds int) (*EngineResult, error) {
	median := func(measure func() (float64, error)) (_ float64, err error) {
		rates := make([]float64, rounds)
		for i := range rates {
			if ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
			if rates[i], err = measure(); err != nil {
				return 0, err
			}
		}
		return math.Round(percentile(rates, 50)), nil
	}
	r := &EngineResult{Nodes: nodes, Asks: 2 * nodes}
	for _, apps := range []int{2, 20, 100, 1000} {
		rate, err := median(func() (float64, error) { return load.Fill(nodes, apps) })
		if err != nil {
			return nil, err
		}
		tenfold, err := median(func() (float64, error) { return load.Fill(10*nodes, apps) })
		if err != nil {
			return nil, err
		}
		r.Empty = append(r.Empty, EngineFill{apps, rate, hundredths(rate / tenfold)})
	}
	var err error
	r.Fragmented, err = median(func() (float64, error) { return load.Churn(nodes, 1000, 10*nodes) })
	return r, err
}

// percentile sorts the samples, and returns the least that p in 100 of them do not exceed.
func percentile(samples []float64, p int) float64 {
	slices.Sort(samples)
	return samples[(len(samples)*p+99)/100-1]
}

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }

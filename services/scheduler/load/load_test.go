package load

import (
	"fmt"
	"testing"
)

// BenchmarkUsers divides the 1,000 applications of each of the engine's workloads among more and more users.
func BenchmarkUsers(b *testing.B) {
	const nodes, apps = 5000, 1000
	for _, workload := range []struct {
		name string
		run  func(users int) (float64, error)
	}{
		{"fill", func(users int) (float64, error) { return fill(10*nodes, apps, users) }},
		{"churn", func(users int) (float64, error) { return churn(nodes, apps, users, 10*nodes) }},
	} {
		for _, users := range []int{1, 10, apps} {
			b.Run(fmt.Sprint(workload.name, "/", users), func(b *testing.B) {
				var best float64
				for b.Loop() {
					rate, err := workload.run(users)
					if err != nil {
						b.Fatal(err)
					}
					best = max(best, rate)
				}
				b.ReportMetric(best, "allocations/s")
			})
		}
	}
}

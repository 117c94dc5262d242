package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// runStages submits a whole pipeline behind a gate, and then lets it go. It returns the stages, the time from then to the
// end, and the cluster's processor time in milliseconds, submissions included.
func runStages(b *testing.B, c *cluster.Cluster, user *client.Client, stages int, kind status.After, batch func(before ids.App) *client.Batch) (all []ids.App, took time.Duration, cpu float64) {
	used := func() float64 {
		times, err := (&ps.Process{Pid: int32(c.Pid(cluster.Dev))}).Times()
		expect.NoError(b, err)
		return 1000 * (times.User + times.System)
	}
	before := used()
	gate, err := user.Submit(b.Context(), client.Submission{Unmanaged: true})
	expect.NoError(b, err)
	last, after := ids.App{}, client.Dependency{App: gate, Kind: status.AfterEnded}
	for range stages {
		last, err = user.Submit(b.Context(), client.Submission{Batch: batch(last), After: []client.Dependency{after}})
		expect.NoError(b, err)
		all, after = append(all, last), client.Dependency{App: last, Kind: kind}
	}
	began := time.Now()
	expect.NoError(b, user.Kill(b.Context(), gate))
	app, err := user.Wait(b.Context(), last)
	if err != nil || app.FinalStatus != status.Succeeded {
		b.Fatalf("the last stage is %+v, %v", app, err)
	}
	return all, time.Since(began), used() - before
}

func openAdmin(b *testing.B, c *cluster.Cluster) *client.Client {
	user, err := client.Open(b.Context(), c.Config)
	expect.NoError(b, err)
	b.Cleanup(user.Close)
	return user
}

// Each stage is one task that prints nothing. A stage's whole time is that from one task's start to the next's, so it
// bounds the wait between them. The slowest is by history's times of the grants.
func BenchmarkChain(b *testing.B) {
	for _, way := range []string{"after", "after-each", "input-from"} {
		for _, stages := range []int{50, 1000} {
			b.Run(fmt.Sprint(way, "/", stages, "-stages"), func(b *testing.B) {
				c := thirtyTwoSlots(b)
				user, kind := openAdmin(b, c), status.AfterEach
				if way == "after" {
					kind = status.AfterSucceeded
				}
				for b.Loop() {
					all, took, cpu := runStages(b, c, user, stages, kind, func(before ids.App) *client.Batch {
						batch := &client.Batch{Count: 1, Launch: launch.Spec{Command: []string{"true"}}}
						if way == "input-from" {
							batch.Launch = launch.Spec{Command: []string{"touch", "out"}, Outputs: []string{"out"}}
						}
						if way == "input-from" && before != (ids.App{}) {
							batch.InputsFrom = []ids.App{before}
						}
						return batch
					})
					apps, err := user.AppsAmong(b.Context(), all)
					expect.NoError(b, err)
					var steps []time.Duration
					for i := 1; i < len(apps); i++ {
						steps = append(steps, apps[i].StartedAt.Sub(apps[i-1].StartedAt))
					}
					slices.Sort(steps)
					b.ReportMetric(1000*took.Seconds()/float64(stages), "ms/stage")
					b.ReportMetric(1000*steps[len(steps)*99/100].Seconds(), "p99-ms/stage")
					b.ReportMetric(cpu/float64(stages), "cluster-cpu-ms/stage")
				}
			})
		}
	}
}

// Two stages of true, of which the second waits task by task, on 32 slots.
func BenchmarkAfterEach(b *testing.B) {
	for _, tasks := range []int{2000, 100_000} {
		b.Run(fmt.Sprint(tasks, "-tasks"), func(b *testing.B) {
			c := thirtyTwoSlots(b)
			user := openAdmin(b, c)
			for b.Loop() {
				_, took, cpu := runStages(b, c, user, 2, status.AfterEach, func(ids.App) *client.Batch {
					return &client.Batch{Count: tasks, Launch: launch.Spec{Command: []string{"true"}}}
				})
				b.ReportMetric(1000*took.Seconds()/float64(2*tasks), "ms/task")
				b.ReportMetric(cpu/float64(2*tasks), "cluster-cpu-ms/task")
			}
		})
	}
}

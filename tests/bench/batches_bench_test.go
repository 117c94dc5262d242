package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func runToItsEnd(ctx context.Context, user *client.Client, batch *client.Batch) error {
	id, err := user.Submit(ctx, client.Submission{Batch: batch})
	if err != nil {
		return err
	}
	app, err := user.Wait(ctx, id)
	if err == nil && app.FinalStatus != status.Succeeded {
		err = fmt.Errorf("%s is %s: %s", id, app.FinalStatus, app.Diagnostics)
	}
	return err
}

func inParallel(b *testing.B, times, atOnce int, do func() error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for range times {
		group.Go(do)
	}
	expect.NoError(b, group.Wait())
}

// Each application is one task of true, and counts once it has ended. So many are under way at once, on 32 slots.
func BenchmarkApplications(b *testing.B) {
	const apps = 500
	for _, atOnce := range []int{1, 64} {
		b.Run(fmt.Sprint(atOnce, "-at-once"), func(b *testing.B) {
			c := thirtyTwoSlots(b)
			user, err := client.Open(b.Context(), c.Config)
			expect.NoError(b, err)
			defer user.Close()
			batch := &client.Batch{Launch: launch.Spec{Command: []string{"true"}}, Count: 1}
			for b.Loop() {
				inParallel(b, apps, atOnce, func() error { return runToItsEnd(b.Context(), user, batch) })
			}
			b.ReportMetric(float64(apps*b.N)/b.Elapsed().Seconds(), "apps/s")
			used, err := (&ps.Process{Pid: int32(c.Pid(cluster.Dev))}).Times()
			expect.NoError(b, err)
			b.ReportMetric(1000*(used.User+used.System)/float64(apps*b.N), "cluster-cpu-ms/app")
		})
	}
}

// One user has as many batches waiting as a user may, each of a million tasks. Another times batches of 20 tasks, one at
// a time, each of which takes a step of its master. The peak is read from Linux's /proc.
func BenchmarkBesideManyBatches(b *testing.B) {
	const batches = 5000
	c := cluster.Start(b, cluster.Options{Users: []string{"ann"}})
	open := func(config string) *client.Client {
		user, err := client.Open(b.Context(), config)
		expect.NoError(b, err)
		b.Cleanup(user.Close)
		return user
	}
	ann, other, spec := open(c.UserConfig("ann")), open(c.Config), launch.Spec{Command: []string{"true"}}
	timeOther := func(watch *stopwatch) {
		for range 10 {
			watch.time(func() {
				expect.NoError(b, runToItsEnd(b.Context(), other, &client.Batch{Launch: spec, Count: 20, MaxRunning: 1}))
			})
		}
	}
	var alone, beside stopwatch
	timeOther(&alone)
	idle, began := peakMiB(c.Pid(cluster.AppMaster)), time.Now()
	inParallel(b, batches, 64, func() error {
		_, err := ann.Submit(b.Context(), client.Submission{Batch: &client.Batch{Launch: spec, Count: 1_000_000, Wait: true, Attributes: map[string]string{"no": "such"}}})
		return err
	})
	submitting := time.Since(began)
	for b.Loop() {
		timeOther(&beside)
	}
	b.ReportMetric(batches/submitting.Seconds(), "submitted/s")
	b.ReportMetric(alone.median(), "alone-ms")
	b.ReportMetric(beside.median(), "beside-ms")
	b.ReportMetric(idle, "idle-appmaster-MiB")
	b.ReportMetric(peakMiB(c.Pid(cluster.AppMaster)), "appmaster-MiB")
}

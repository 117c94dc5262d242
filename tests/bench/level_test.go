package bench

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	ps "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// History reaches this limit in the first fifth of either benchmark, as one of 2 GiB would in time.
const smallHistory = "storage: {history: 8M}\n"

// Containers are granted and released, 2,000 at a time. Then NATS and every service are killed and started.
func BenchmarkLevelAfterAMillionContainers(b *testing.B) {
	for name, settings := range map[string]string{"history=8M": smallHistory, "history=2G": ""} {
		b.Run(name, func(b *testing.B) {
			c := cluster.Start(b, cluster.Options{Settings: settings, VCores: "100000", Memory: "100T"})
			master, err := am.Register(b.Context(), am.WithEnv(c.Unmanaged().Env))
			expect.NoError(b, err)
			defer master.Close()
			for ask := ids.Ask(1); ask <= 500; ask++ {
				grantAndRelease(b, master, ask, 2000)
				if ask == 100 {
					reportLevel(b, c, "fifth")
				}
			}
			reportLevel(b, c, "end")

			c.Kill(cluster.AllButNodes...)
			began := time.Now()
			c.Restart(cluster.AllButNodes...)
			grantAndRelease(b, master, 501, 1)
			b.ReportMetric(time.Since(began).Seconds(), "s-after-kill")

			c.Stop(cluster.Services...)
			c.Stop(cluster.NATS)
			began = time.Now()
			c.Restart(cluster.AllButNodes...)
			grantAndRelease(b, master, 502, 1)
			b.ReportMetric(time.Since(began).Seconds(), "s-after-stop")
		})
	}
}

func grantAndRelease(b *testing.B, master *am.Master, ask ids.Ask, count int) {
	expect.NoError(b, master.Ask(b.Context(), am.Ask{ID: ask, Count: count, Resources: resource.Size{Memory: 1, VCores: resource.Core}}))
	for count > 0 {
		updates, err := master.Next(b.Context())
		expect.NoError(b, err)
		var granted []ids.Container
		for _, update := range updates {
			if grant, ok := update.(am.Granted); ok {
				granted = append(granted, grant.ID)
			}
		}
		expect.NoError(b, master.Release(b.Context(), granted...))
		expect.NoError(b, master.Commit(b.Context(), nil))
		count -= len(granted)
	}
}

// Applications are submitted and killed, 32 at a time.
//
// The journal grows by 4 MiB between purges. Submissions are remembered for an hour, and all of these fall within one,
// so the state grows too.
func BenchmarkLevelAfter50000Applications(b *testing.B) {
	users := strings.Split("a b c d e f g h", " ")
	c := cluster.Start(b, cluster.Options{Settings: smallHistory, Users: users})
	var callers []*cluster.Caller
	for _, user := range users {
		callers = append(callers, c.User(user))
	}
	churn := func(apps int) {
		var group errgroup.Group
		group.SetLimit(32)
		for i := range apps {
			group.Go(func() error {
				var reply weftv1.SubmitReply
				if err := callers[i%len(callers)].Call("submit", &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Unmanaged: true}, &reply); err != nil {
					return err
				}
				return callers[i%len(callers)].Call("app-kill", &weftv1.KillAppRequest{ApplicationId: reply.GetApplicationId()}, new(weftv1.Reply))
			})
		}
		expect.NoError(b, group.Wait())
	}
	churn(5000)
	reportLevel(b, c, "tenth")
	churn(45_000)
	reportLevel(b, c, "end")
}

// reportLevel gives the disk of the journal with its commands and snapshots, and the resident memory of the scheduler,
// of all five services, and of NATS.
func reportLevel(b *testing.B, c *cluster.Cluster, when string) {
	admin := c.Admin()
	cluster.Eventually(b, "history to be written", func() bool {
		return admin.Call("history-read", &weftv1.ReadHistoryRequest{}, new(weftv1.ReadHistoryReply)) == nil
	})
	disk := map[bool]float64{}
	expect.NoError(b, filepath.Walk(filepath.Join(c.Dir, "nats"), func(path string, info fs.FileInfo, err error) error {
		if err == nil { // a purge may have taken it
			disk[strings.Contains(path, "WEFT_HISTORY")] += float64(info.Size()) / (1 << 20)
		}
		return nil
	}))
	b.ReportMetric(disk[false], "journal-MiB-"+when)
	b.ReportMetric(disk[true], "history-MiB-"+when)
	for unit, names := range map[string][]string{"scheduler": {cluster.Scheduler}, "services": cluster.Services, "nats": {cluster.NATS}} {
		var resident uint64
		for _, name := range names {
			memory, err := (&ps.Process{Pid: int32(c.Pid(name))}).MemoryInfo()
			expect.NoError(b, err)
			resident += memory.RSS
		}
		b.ReportMetric(float64(resident)/(1<<20), unit+"-MiB-"+when)
	}
}

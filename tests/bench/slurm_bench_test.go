package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ps "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

const polledJobs = 10_000

// slurmSite is a cluster with Slurm's commands, and two users, since one may have only 5,000 live applications.
type slurmSite struct {
	*cluster.Cluster
	bin   string
	users []*client.Client
}

func newSlurmSite(b *testing.B) *slurmSite {
	s := &slurmSite{Cluster: cluster.Start(b, cluster.Options{Dev: true, Memory: "32G", VCores: "32", Users: []string{"ann"}}), bin: b.TempDir()}
	s.MustRun("slurm", "install", s.bin)
	ann, err := client.Open(b.Context(), s.UserConfig("ann"))
	expect.NoError(b, err)
	b.Cleanup(ann.Close)
	s.users = []*client.Client{openAdmin(b, s.Cluster), ann}
	return s
}

func (s *slurmSite) run(b *testing.B, line string) (stdout string, cpuMillis float64) {
	words := strings.Fields(line)
	cmd := cluster.Program(b, filepath.Join(s.bin, words[0]), words[1:]...)
	output, err := os.Create(filepath.Join(b.TempDir(), "output"))
	expect.NoError(b, err)
	defer output.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "WEFT_CONFIG="+s.Config), output, os.Stderr
	expect.NoError(b, cmd.Run())
	text, err := os.ReadFile(output.Name())
	expect.NoError(b, err)
	return string(text), 1000 * (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}

func (s *slurmSite) cpuMillis(b *testing.B) float64 {
	times, err := (&ps.Process{Pid: int32(s.Pid(cluster.Dev))}).Times()
	expect.NoError(b, err)
	return 1000 * (times.User + times.System)
}

// submit adds jobs that have the tags of one from sbatch, and cost less to start. With a count above 1, each is an array.
func (s *slurmSite) submit(b *testing.B, users []*client.Client, jobs, count int, wait bool, command ...string) {
	s.run(b, fmt.Sprint("sbatch --mem=1G --comment=rule_align_wildcards_sample17 --begin=now+1day --wrap true --array=0-", count-1))
	apps, err := s.users[0].Apps(b.Context())
	expect.NoError(b, err)
	app := apps[0]
	expect.NoError(b, s.users[0].Kill(b.Context(), app.ID))
	tags := app.Tags
	tags[0], _, _ = strings.Cut(tags[0], ",begin:")
	if count == 1 {
		tags = tags[:len(tags)-1]
	}
	var all errgroup.Group
	all.SetLimit(64)
	for i := range jobs {
		all.Go(func() error {
			user := users[i%len(users)]
			id, err := user.Submit(b.Context(), client.Submission{Name: "workflow", Type: app.Type, Tags: tags, Batch: &client.Batch{
				Launch: launch.Spec{Command: command}, Count: count, Resources: resource.Size{Memory: resource.GiB, VCores: resource.Core},
			}})
			if err == nil && wait {
				_, err = user.Wait(b.Context(), id)
			}
			return err
		})
	}
	expect.NoError(b, all.Wait())
}

// poll times a whole command. The first poll of a cluster fills the history writer's cache, so the first run is reported apart.
func (s *slurmSite) poll(b *testing.B, name, line string, lines int) {
	b.Run(name, func(b *testing.B) {
		var wall, cpu stopwatch
		once := func() {
			wall.time(func() {
				output, used := s.run(b, line)
				if got := strings.Count(output, "\n"); got < lines {
					b.Fatalf("%s printed %d lines, and not %d:\n%.500s", name, got, lines, output)
				}
				cpu = append(cpu, used)
			})
		}
		once()
		before := s.cpuMillis(b)
		for b.Loop() {
			once()
		}
		later := wall[1:]
		b.ReportMetric((s.cpuMillis(b)-before)/float64(len(later)), "cluster-cpu-ms")
		b.ReportMetric(wall[0], "first-ms")
		b.ReportMetric(later.median(), "median-ms")
		b.ReportMetric(cpu.median(), "command-cpu-ms")
		b.ReportMetric(0, "ns/op")
	})
}

// The polls are those of Snakemake, with either command, and of submitit. dask-jobqueue makes none.
const (
	snakemakeSacct  = "sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime now-2days --endtime now --name workflow"
	snakemakeSqueue = "squeue --format=%i|%T --states=all --noheader --name workflow"
	submititSacct   = "sacct -o JobID,State,NodeList --parsable2 -j "
)

// In each case the cluster has 10,000 jobs or tasks of an array.
//
// Each time is that of a whole process. The history writer caches what has not changed since the last poll, so the
// first poll is slower, and is reported apart.
func BenchmarkSlurmReports(b *testing.B) {
	b.Run("live", func(b *testing.B) {
		s := newSlurmSite(b)
		s.submit(b, s.users, polledJobs, 1, false, "sleep", "3600")
		s.poll(b, "squeue", "squeue", polledJobs)
		s.poll(b, "sacct-all-users", "sacct -a", polledJobs)
		s.poll(b, "snakemake-squeue", snakemakeSqueue, polledJobs)
		s.poll(b, "snakemake-sacct", snakemakeSacct+" -a", polledJobs)
		s.poll(b, "squeue-one-job", "squeue -j 5000", 2)
	})
	b.Run("ended", func(b *testing.B) {
		s := newSlurmSite(b)
		s.submit(b, s.users[:1], polledJobs, 1, true, "true")
		s.poll(b, "snakemake-sacct", snakemakeSacct, polledJobs)
		s.poll(b, "sacct", "sacct", 2*polledJobs)
		s.poll(b, "squeue", "squeue", 1)
		s.poll(b, "submitit-one-job", submititSacct+"5000", 3)
	})
	b.Run("array", func(b *testing.B) {
		s := newSlurmSite(b)
		s.submit(b, s.users[:1], 1, polledJobs, true, "true")
		s.poll(b, "submitit", submititSacct+"2", 2*polledJobs)
		s.poll(b, "snakemake-sacct", snakemakeSacct, polledJobs)
	})
}

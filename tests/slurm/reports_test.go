package slurm

import (
	"os/user"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// awaitReport waits until a command prints these lines, in any order.
func (s *site) awaitReport(want string, name string, args ...string) {
	s.t.Helper()
	sorted := func(text string) []string {
		return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text), "\n")))
	}
	got := ""
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%s %q last printed:\n%s", name, args, got)
		}
	}()
	cluster.Eventually(s.t, name+" to print "+want, func() bool {
		got = s.must(name, args...)
		return slices.Equal(sorted(got), sorted(want))
	})
}

func TestReportsFollowJobsFromPendingToTheirEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	owner := string(cluster.ClientOf(t, s.Config).User())
	if account, err := user.Lookup(owner); err == nil {
		owner = account.Uid
	}
	submit := func(args ...string) string {
		return s.submit(append([]string{"--mem=100", "-J", "report"}, args...)...)
	}
	array := submit("--array=1-4%1", "--wrap", `[ $SLURM_ARRAY_TASK_ID = 1 ] && exit 3; exec sleep 600`)
	after := submit("--dependency=afterok:"+array, "--wrap", "true")
	later := submit("--begin=now+1hour", "--time=90", "--comment=two\nlines", "--wrap", "true")
	ids := strings.NewReplacer("ARRAY", array, "AFTER", after, "LATER", later, "USER", owner)

	s.awaitReport(ids.Replace("ARRAY_2 RUNNING None\nARRAY_[3-4%1] PENDING JobArrayTaskLimit\nAFTER PENDING Dependency\nLATER PENDING BeginTime"),
		"squeue", "--me", "-h", "-o", "%i %T %r")
	s.awaitReport(ids.Replace("ARRAY_1|FAILED\nARRAY_4|PENDING"), "squeue", "-h", "--states=all", "--format=%i|%T", "-j", ids.Replace("ARRAY_1,ARRAY_4"))
	s.awaitReport("1:30:00 100M two?lines", "squeue", "-ho", "%l %m %k", "-j", later)
	for _, want := range []string{"JobState=PENDING Reason=BeginTime", "StdOut=", "/slurm-" + later + ".out\n"} {
		if got := s.must("scontrol", "show", "job", later); !strings.Contains(got, want) {
			t.Errorf("scontrol printed no %q:\n%s", want, got)
		}
	}

	s.MustRun("app", "kill", array)
	s.MustRun("app", "kill", later)
	s.awaitReport(ids.Replace("ARRAY_1|FAILED|3:0\nARRAY_2|CANCELLED by USER|0:0\nARRAY_[3-4%1]|CANCELLED by USER|0:0\nAFTER|CANCELLED|0:0\nLATER|CANCELLED by USER|0:0"),
		"sacct", "-X", "--parsable2", "--clusters", "all", "--noheader", "--format=JobID,State,ExitCode", "--starttime", "now-2days", "--endtime", "now", "--name", "report")
	s.awaitReport(ids.Replace("ARRAY_1|\nARRAY_1.batch|"), "sacct", "-np", "-o", "jobid", "-s", "F", "-j", array)
	s.awaitReport("", "squeue", "--me", "-h")
}

func TestReportsShowOtherApplications(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.Detach("--name", "plain", "--memory", "64M", "--vcores", "0.1", "-n", "2", "--", "sleep", "600")
	s.awaitReport("plain R 64M", "squeue", "--me", "-ho", "%j %t %m")
	s.MustRun("app", "kill", id)
	s.awaitReport("plain CA", "squeue", "--me", "-t", "all", "-ho", "%j %t")
}

func TestSinfoAndScontrolShowTheNodes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	all, err := cluster.ClientOf(t, s.Config).Nodes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, node := range all {
		names = append(names, string(node.Name))
	}
	s.awaitReport("default* up", "sinfo", "-h", "-p", "default", "-o", "%P %a")
	s.awaitReport(strings.Join(names, "\n"), "scontrol", "show", "hostnames", s.must("sinfo", "-h", "-o", "%N"))
	if got := s.must("scontrol", "-o", "show", "node", names[0]); !strings.HasPrefix(got, "NodeName="+names[0]+" ") || strings.Count(got, "\n") != 1 {
		t.Errorf("scontrol printed %q", got)
	}
}

func TestReportsRefuseByName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for line, want := range map[string]string{
		"squeue --steps":               "--steps is not supported",
		"squeue -o %W":                 "%W",
		"squeue -j 999999":             "Invalid job id specified",
		"sacct -T":                     "--truncate is not supported",
		"sacct -o AveDiskRead":         "AveDiskRead",
		"sacct -M other":               "--clusters=other",
		"sacct -S soon":                `"soon" is no time`,
		"sinfo --reservation":          "--reservation is not supported",
		"scontrol hold 1":              "scontrol hold is not supported",
		"scontrol show licenses":       "licenses is not supported",
		"scontrol show partition none": "Partition none not found",
	} {
		words := strings.Fields(line)
		if got := s.run(words[0], words[1:]...); got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v; want status 1 and %q", line, got, want)
		}
	}
}

// To a client, a history writer that has no right to the request is the same as none.
func TestAReportThatNoServiceTakesFailsAndNamesTheRemedy(t *testing.T) {
	t.Parallel()
	s := siteOn(t, cluster.Start(t, cluster.Options{}))
	s.Kill(cluster.HistoryWriter)
	if got := s.run("squeue"); got.Status != 1 || !strings.Contains(got.Stderr, "weft creds rotate services") {
		t.Errorf("got %+v", got)
	}
}

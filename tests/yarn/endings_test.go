//go:build yarn

package yarn

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

// commands runs `mapred job`, `yarn logs` and `yarn queue` of Hadoop 3, all in one JVM.
type commands struct{ *program }

func (s hadoopSite) commands() commands {
	s.t.Helper()
	java, options := s.dist.Java()
	classPath := s.dist.ClassPath(s.Gateway.HadoopConf)
	p := s.spawn(nil, java, slices.Concat(options, []string{"-cp", classPath, must(filepath.Abs("testdata/Commands.java"))})...)
	p.lines.Buffer(nil, 16<<20)
	return commands{p}
}

// run returns a command's output, which ends with its exit status.
func (c commands) run(format string, args ...any) string {
	c.t.Helper()
	must(fmt.Fprintf(c.input, format+"\n", args...))
	var output strings.Builder
	for c.lines.Scan() {
		output.WriteString(c.lines.Text() + "\n")
		if strings.HasPrefix(c.lines.Text(), "exit status ") {
			return output.String()
		}
	}
	c.t.Fatalf("the JVM ended after:\n%s", &output)
	return ""
}

const ok = "exit status 0\n"

func jobOf(app string) string { return strings.Replace(app, "application", "job", 1) }

func TestHadoopsCommandsTellHowJobsEnded(t *testing.T) {
	s := startHadoopOn(t, sharedHDFS(t), hadoop.V3(t), cluster.Options{})
	in := s.input("warp\nweft\n")
	mapOnly := func(output, mapper string, settings ...string) *program {
		return s.streaming(append(settings, "-Dmapreduce.job.reduces=0", "-Dmapreduce.job.maps=1", "-input", in, "-output", s.path(output), "-mapper", mapper)...)
	}
	good := mapOnly("good", "cat")
	goodID := s.onlyApp()
	bad := mapOnly("bad", "false", "-Dmapreduce.map.maxattempts=2")
	badID := strings.TrimSuffix(goodID, "1") + "2"
	cli := s.commands()

	good.mustFinish(nil)
	if got := s.output("good"); got != "warp\t\nweft\t\n" || counter(good.errors(), "Map output records") != 2 {
		t.Errorf("a job with no reduces gave %q after:\n%s", got, good.errors())
	}
	if _, status := bad.finish(nil); status == 0 {
		t.Error("the client of a job that failed has exit status 0")
	}
	wantIn(t, bad.errors(), "failed with state FAILED due to: Task failed", "subprocess failed with code 1")

	s.ended(goodID)
	s.ended(badID)
	s.restartGateway()
	wantIn(t, cli.run("job -status %s", jobOf(goodID)), "Job state: SUCCEEDED", "Number of maps: 1", "Number of reduces: 0", "Map input records=2", "Launched map tasks=1", ok)
	wantIn(t, cli.run("job -counter %s org.apache.hadoop.mapreduce.TaskCounter MAP_OUTPUT_RECORDS", jobOf(goodID)), "2\n\n"+ok)
	wantIn(t, cli.run("job -list-attempt-ids %s MAP completed", jobOf(goodID)), "_m_000000_0\n", ok)
	wantIn(t, cli.run("job -status %s", jobOf(badID)), "Job state: FAILED", "_m_000000 failed", "Failed map tasks=2", ok)
	wantIn(t, cli.run("job -events %s 0 10", jobOf(badID)), "are: 2", "\nFAILED attempt_", "\nTIPFAILED attempt_", ok)
	wantIn(t, cli.run("job -Dyarn.app.mapreduce.client.job.max-retries=0 -status job_1_0001"), "Could not find job")
	wantIn(t, cli.run("job -list all"), "Total jobs:2", "SUCCEEDED", "FAILED", ok)

	task := s.tasks(badID)[0].ID
	wantIn(t, cli.run("logs -applicationId %s", badID), "Container: "+task, "LogType:stderr", "Created MRAppMaster", "subprocess failed with code 1", ok)
	wantIn(t, cli.run("logs -applicationId %s -am 1", goodID), "Created MRAppMaster", ok)
	wantIn(t, cli.run("job -logs %s", jobOf(goodID)), "Created MRAppMaster", ok)
	if got := cli.run("logs -containerId %s", task); strings.Contains(got, "Created MRAppMaster") || !strings.Contains(got, "YarnChild") {
		t.Errorf("a task's logs are:\n%s", tail(got))
	}

	s.MustRun("files", "rm", goodID)
	s.restartGateway()
	if got := cli.run("job -status %s", jobOf(goodID)); !strings.Contains(got, "Job state: SUCCEEDED") || !strings.Contains(got, "Counters: 0") {
		t.Errorf("a job whose history file is gone is:\n%s", got)
	}
}

func TestHadoopsCommandsFollowAndKillARunningJob(t *testing.T) {
	s := startHadoop(t, hadoop.V3(t), cluster.Options{Queues: guestAndOwner, Web: true})
	job := s.streaming("-Dmapreduce.job.reduces=0", "-Dmapreduce.job.maps=1", "-input", s.input("warp\n"), "-output", s.path("out"), "-mapper", "sleep 600")
	id, cli := s.onlyApp(), s.commands()
	s.until("its task's own log", func() bool {
		logs := s.Run("logs", id)
		return strings.Contains(logs.Stdout+logs.Stderr, "PipeMapRed exec")
	})

	wantIn(t, cli.run("job -list"), "Total jobs:1", jobOf(id), "RUNNING", ok)
	wantIn(t, cli.run("logs -applicationId %s", id), "Created MRAppMaster", "Container: "+s.tasks(id)[0].ID, "PipeMapRed exec", ok)
	wantIn(t, cli.run("logs -applicationId %s -am -1 -log_files stderr -size 2000", id), "Created MRAppMaster", ok)
	wantIn(t, cli.run("queue -status default"), "Queue Path : root.default", "State : RUNNING", "Maximum Capacity : 100.00%", ok)
	wantIn(t, cli.run("queue -list all"), "root.guest", "root.owner", ok)
	wantIn(t, cli.run("queue -status none"), "Cannot get queue")

	s.checkTop(id)
	s.checkProgress(id)

	wantIn(t, cli.run("job -kill %s", jobOf(id)), "Killed job", ok)
	if _, status := job.finish(nil); status == 0 || s.ended(id).FinalStatus != "KILLED" {
		t.Errorf("its client has exit status %d, and it is %+v", status, s.show(id))
	}
	wantIn(t, cli.run("job -status %s", jobOf(id)), "Job state: KILLED", "Launched map tasks=1", ok)
}

func TestAClientIsToldWhyAMasterCouldNotStart(t *testing.T) {
	s := startHadoop(t, hadoop.V3(t), cluster.Options{Yarn: &cluster.YarnOptions{Env: map[string]string{"HADOOP_HOME": ""}}})
	job := s.example("wordcount", s.input("warp\n"), s.path("out"))
	if _, status := job.finish(nil); status == 0 {
		t.Error("its client has exit status 0")
	}
	wantIn(t, job.errors(), "failed with state FAILED", "Could not find or load main class", "set HADOOP_HOME in yarn.env")
}

func TestHadoop2GetsCountersOnceTheMasterIsGone(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a further job")
	}
	s := startHadoopOn(t, sharedHDFS(t), hadoop.V2(t), cluster.Options{})
	s.example("wordcount", s.input("warp weft warp\n"), s.path("out")).mustFinish(nil)
	id := s.onlyApp()
	s.ended(id)
	wantIn(t, s.hadoop("mapred.JobClient", "-status", jobOf(id)).mustFinish(nil), "Job state: SUCCEEDED", "Number of reduces: 1", "Map output records=3")
}

func (s hadoopSite) checkTop(id string) {
	t := s.t
	java, options := s.dist.Java()
	top := s.spawn([]string{"TERM=dumb"}, java, append(options, "-cp", s.dist.ClassPath(s.Gateway.HadoopConf),
		"org.apache.hadoop.yarn.client.cli.TopCLI", "-rows", "12", "-cols", "200")...)
	var screen string
	for !strings.Contains(screen, id) && top.lines.Scan() {
		screen += top.lines.Text() + "\n"
	}
	must(io.WriteString(top.input, "q\n"))
	wantIn(t, screen, "1 active users", "1 total, 1 active", "1 running, 1 submitted", "Containers: 2 allocated", id)
	if strings.Contains(top.errors(), "ERROR") {
		t.Errorf("it complained:\n%s", top.errors())
	}
}

// checkProgress expects the 5% that a MapReduce master counts for a job's setup. No container has ended, so only the gateway can know it.
func (s hadoopSite) checkProgress(id string) {
	token := s.SignIn(s.Config)
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, token.URL+"/ws/v1/cluster/apps/"+id, nil))
	request.Header.Set("Authorization", "Bearer "+token.Token)
	s.until("its progress over REST", func() bool {
		reply := must(http.DefaultClient.Do(request))
		defer reply.Body.Close()
		var got struct{ App struct{ Progress float64 } }
		must(0, json.NewDecoder(reply.Body).Decode(&got))
		return got.App.Progress >= 5 && got.App.Progress < 100
	})
}

// Its master first asks for a thread dump, and stops the task only if that is not refused.
func TestATaskThatHangsIsStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a further job")
	}
	s := startHadoop(t, hadoop.V3(t), cluster.Options{Dev: true})
	job := s.streaming("-Dmapreduce.task.timeout=3000", "-Dmapreduce.task.timeout.check-interval-ms=500", "-Dmapreduce.map.maxattempts=2",
		"-Dmapreduce.job.reduces=0", "-Dmapreduce.job.maps=1", "-input", s.input("warp\n"), "-output", s.path("out"), "-mapper", "sleep 600")
	id := s.onlyApp()
	job.finish(nil)
	s.ended(id)
	wantIn(t, job.errors(), "taskTimedOut: true", "failed with state FAILED")
	if logs := s.Run("logs", id); strings.Contains(logs.Stderr, "cleanup failed") || !strings.Contains(logs.Stderr, "KILLING attempt_") {
		t.Errorf("its master did not stop the task:\n%s", tail(logs.Stderr))
	}
}

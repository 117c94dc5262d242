//go:build yarn

package yarn

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/tests/internal/cluster"
)

const answer = "counts: [('a', 6), ('b', 4), ('c', 2)]"

// job is a run of testdata/job.py.
type job struct {
	*program
	site
	id, gates string
}

func (s site) submit(mode string, settings ...string) job {
	s.t.Helper()
	python := strings.TrimSpace(string(must(exec.Command("python3", "-c", "import sys; print(sys.executable)").Output())))
	args := []string{"--master", "yarn", "--deploy-mode", mode, "--py-files", must(filepath.Abs("testdata/words.py"))}
	if s.Gateway.HDFS == "" { // or it would stage in the home folder
		settings = append(settings, "spark.yarn.stagingDir=file://"+s.t.TempDir())
	}
	for _, setting := range append([]string{
		"spark.yarn.jars=local:" + jars(), "spark.pyspark.python=" + python,
		"spark.driver.memory=600m", "spark.executor.memory=600m", "spark.executor.instances=1", "spark.yarn.scheduler.heartbeat.interval-ms=500",
		"spark.yarn.appMasterEnv.JAVA_TOOL_OPTIONS=" + s.jvmOptions(), "spark.executorEnv.JAVA_TOOL_OPTIONS=" + s.jvmOptions(),
	}, settings...) {
		args = append(args, "--conf", setting)
	}
	j := job{site: s, gates: s.t.TempDir()}
	j.program = s.spawn(nil, filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-submit"), append(args, must(filepath.Abs("testdata/job.py")), j.gates)...)
	j.id = s.onlyApp()
	return j
}

func (j job) open(gate string) { must(0, os.WriteFile(filepath.Join(j.gates, gate), nil, 0o600)) }

// at waits until n containers have come to a gate, and returns their ids.
func (j job) at(gate string, n int) (ids []string) {
	j.site.t.Helper()
	j.until("containers at the gate "+gate, func() bool {
		if app := j.show(j.id); app.FinalStatus != "UNDEFINED" {
			j.site.t.Fatalf("it ended as %+v", app)
		}
		ids = must(filepath.Glob(filepath.Join(j.gates, gate+".*")))
		return len(ids) >= n
	})
	for i, path := range ids {
		ids[i] = filepath.Ext(path)[1:]
	}
	return ids
}

// jvm returns that of a container.
func (s site) jvm(id string) *ps.Process {
	s.t.Helper()
	for _, p := range must(ps.Processes()) {
		name, _ := p.Name()
		if env, _ := p.Environ(); name == "java" && slices.Contains(env, "CONTAINER_ID="+id) {
			return p
		}
	}
	s.t.Fatalf("%s has no JVM", id)
	return nil
}

func get(t *testing.T, url, token string) string {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	reply := must(http.DefaultClient.Do(request))
	defer reply.Body.Close()
	return reply.Status + "\n" + string(must(io.ReadAll(reply.Body)))
}

func TestSparkInClientModeGrowsShrinksAndOutlastsFailures(t *testing.T) {
	hosts := map[string]string{"node0": "alpha.test", "node1": "beta.test"}
	s := start(t, cluster.Options{Nodes: 2, VCores: "2", Web: true, Yarn: &cluster.YarnOptions{NodeHosts: []string{hosts["node0"], hosts["node1"]}}})
	j := s.submit("client", "spark.driver.host=localhost", "spark.executor.instances=0", "spark.dynamicAllocation.enabled=true",
		"spark.dynamicAllocation.executorIdleTimeout=2s", "spark.dynamicAllocation.shuffleTracking.timeout=2s")

	// It grows from none to an executor for each task. One is killed while the gateway is down.
	first := j.at("tasks", 2)
	s.Kill(cluster.Yarn)
	must(0, j.jvm(first[0]).Kill())
	s.restartGateway()
	j.at("tasks", 3)
	s.Kill(cluster.Scheduler)

	link := s.show(j.id).Attempts[0].TrackingURL
	wantIn(t, get(t, link, ""), "200 OK", "Spark Jobs", "/proxy/"+j.id+"/static/")
	executors, tasks := get(t, link+"api/v1/applications/"+j.id+"/allexecutors", ""), s.tasks(j.id)
	for _, host := range hosts {
		wantIn(t, executors, `"hostPort" : "`+host+":")
	}
	if len(tasks) != 3 || *tasks[slices.IndexFunc(tasks, func(c container) bool { return c.ID == first[0] })].ExitStatus != 137 {
		t.Errorf("its containers are %+v, want three, of which %s was killed", tasks, first[0])
	}

	j.open("tasks")
	j.at("driver", 1)
	s.Restart(cluster.Scheduler)
	s.until("it to shrink", func() bool { return s.show(j.id).Running == 0 })
	j.open("driver")
	wantIn(t, j.mustFinish(nil), answer)
	if app := s.ended(j.id); app.FinalStatus != "SUCCEEDED" || app.Type != "SPARK" || len(app.Attempts) != 1 {
		t.Errorf("it ended as %+v", app)
	}
	web := s.SignIn(s.Config)
	wantIn(t, get(t, web.URL+"/api/v1/apps", web.Token), j.id, "job.py")
	wantIn(t, s.MustRun("history", "list"), j.id, "job.py", "SUCCEEDED")
}

func TestSparkInClusterModeStagesOnHDFSAndGetsASecondAttempt(t *testing.T) {
	cluster.Slow(t, "it starts Spark twice")
	h := sharedHDFS(t)
	s := start(t, cluster.Options{Dev: true, Yarn: &cluster.YarnOptions{HDFS: h.URL}})
	j := s.submit("cluster")
	j.at("tasks", 1)
	must(0, j.jvm(strings.Replace(j.id, "application", "container", 1)+"_01_000001").Kill())
	j.at("tasks", 2)
	j.open("tasks")
	j.open("driver")
	j.mustFinish(nil)
	if app := s.ended(j.id); app.FinalStatus != "SUCCEEDED" || len(app.Attempts) != 2 || app.Attempts[0].State != "FAILED" {
		t.Errorf("it ended as %+v", app)
	}
	wantIn(t, s.MustRun("logs", j.id), answer)
	staged := path.Join("/user", must(user.Current()).Username, ".sparkStaging", j.id, "pyspark.zip")
	if opens := h.Opens(staged); opens != 1 {
		t.Errorf("%s was fetched %d times for four containers", staged, opens)
	}
}

func TestAFailingSparkJobIsReportedAsFailed(t *testing.T) {
	cluster.Slow(t, "it starts Spark once more")
	s := start(t, cluster.Options{Dev: true, Yarn: &cluster.YarnOptions{}})
	j := s.submit("cluster", "spark.yarn.maxAppAttempts=1", "spark.task.maxFailures=1", "spark.ui.enabled=false")
	j.open("fail")
	j.open("tasks")
	if _, status := j.finish(nil); status == 0 {
		t.Error("spark-submit succeeded")
	}
	wantIn(t, j.errors(), "finished with failed status")
	if app := s.ended(j.id); app.FinalStatus != "FAILED" {
		t.Errorf("it ended as %+v", app)
	}
	logs := s.Run("logs", j.id)
	wantIn(t, logs.Stdout+logs.Stderr, "this task was told to fail")
}

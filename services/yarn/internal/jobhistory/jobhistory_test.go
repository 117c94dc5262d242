package jobhistory

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/shared/ids"
)

var app = ids.App{Cluster: 1, Number: 1}

const head = "Avro-Json\n{\"the\": \"schema\"}\n"

func line(kind, fields string, args ...any) string {
	return fmt.Sprintf(`{"type":%q,"event":{"org.apache.hadoop.mapreduce.jobhistory.Any":{%s}}}`+"\n", kind, fmt.Sprintf(fields, args...))
}

func counters(records int) string {
	return fmt.Sprintf(`{"name":"C","groups":[{"name":"g","displayName":"G","counts":[`+
		`{"name":"RECORDS","displayName":"Records","value":%d},{"name":"BYTES_MAX","displayName":"Peak","value":%[1]d}]}]}`, records)
}

func succeeds(task, try, records int) string {
	id := fmt.Sprintf("attempt_1_0001_m_%06d_%d", task, try)
	return line("MAP_ATTEMPT_STARTED", `"attemptId":%q,"startTime":10,"trackerName":"a","httpPort":8041,"containerId":"container_1_0001_01_000002"`, id) +
		line("MAP_ATTEMPT_FINISHED", `"attemptId":%q,"finishTime":30,"counters":%s`, id, counters(records)) +
		line("TASK_FINISHED", `"taskid":"task_1_0001_m_%06d","finishTime":30,"counters":%s,"successfulAttemptId":{"string":%q}`, task, counters(records), id)
}

func fails(task, try, records int) string {
	return line("MAP_ATTEMPT_FAILED", `"attemptId":"attempt_1_0001_m_%06d_%d","finishTime":40,"error":"it broke",`+
		`"counters":{"org.apache.hadoop.mapreduce.jobhistory.JhCounters":%s}`, task, try, counters(records))
}

// failedJob loses the output of map 0 and runs it again, and then fails on map 2.
var failedJob = head + line("AM_STARTED", `"containerId":"container_1_0001_01_000001","nodeManagerHost":"a","nodeManagerPort":8041`) +
	line("JOB_INITED", `"launchTime":5,"totalMaps":4,"totalReduces":1`) + line("TASK_STARTED", `"taskid":"task_1_0001_m_000003"`) +
	succeeds(0, 0, 3) + "\n" + succeeds(1, 0, 4) + fails(0, 0, 3) + succeeds(0, 1, 3) + fails(2, 0, 100) + fails(2, 1, 100) +
	line("TASK_FAILED", `"taskid":"task_1_0001_m_000002","status":"FAILED","error":"twice","counters":null`)

func read(t *testing.T, file io.Reader) *Job {
	t.Helper()
	job, err := Read(app, file)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func value(job *Job, group, name string) int64 {
	return job.Counters().GetCounters().GetGroups()[group].GetCounters()[name].GetValue()
}

func TestAFailedJobHasTheSumsOfTheTasksThatSucceeded(t *testing.T) {
	job := read(t, strings.NewReader(failedJob))
	failures := value(job, "org.apache.hadoop.mapreduce.JobCounter", "NUM_FAILED_MAPS")
	if sum, peak := value(job, "g", "RECORDS"), value(job, "g", "BYTES_MAX"); sum != 7 || peak != 4 || failures != 3 {
		t.Errorf("its counters are %v", job.Counters())
	}
	if report := job.Report(hadooppb.JobReply_FAILED); report.GetMapProgress() != 0.5 || report.GetReduceProgress() != 0 || len(report.GetMasters()) != 1 {
		t.Errorf("its report is %v", report)
	}
	var got []string
	for _, task := range job.Tasks(hadooppb.TaskID_MAP).GetReports() {
		got = append(got, fmt.Sprint(task.GetState(), task.GetSuccessfulAttempt().GetNumber(), task.GetDiagnostics()))
	}
	events := job.Completions(2, 10).GetEvents()
	for _, event := range events {
		got = append(got, fmt.Sprint(event.GetNumber(), event.GetStatus()))
	}
	got = append(got, job.Diagnostics(events[3].GetAttempt()).GetDiagnostics()...)
	const want = "SUCCEEDED 1 [], SUCCEEDED 0 [], FAILED 0 [twice], KILLED 0 [], 2 FAILED, 3 SUCCEEDED, 4 FAILED, 5 TASK_FAILED, it broke"
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestALargeJobKeepsItsTotalsButNotEveryTasksCounters(t *testing.T) {
	const tasks = 400
	var wide []string
	for i := range 200 {
		wide = append(wide, fmt.Sprintf(`{"name":"%0100d","displayName":"%0100d","value":1}`, i, i))
	}
	file := []io.Reader{strings.NewReader(head)}
	for task := range tasks {
		file = append(file, strings.NewReader(line("TASK_FINISHED",
			`"taskid":"task_1_0001_r_%06d","counters":{"groups":[{"name":"g","counts":[%s]}]}`, task, strings.Join(wide, ","))))
	}
	job := read(t, io.MultiReader(append(file, strings.NewReader(line("JOB_FINISHED", `"totalCounters":%s`, counters(9))))...))
	reports := job.Tasks(hadooppb.TaskID_REDUCE).GetReports()
	if len(reports) != tasks || len(reports[0].GetCounters()) == 0 || len(reports[tasks-1].GetCounters()) > 0 || value(job, "g", "RECORDS") != 9 {
		t.Errorf("it has %d tasks, %d bytes of their counters, and %v", len(reports), job.counterBytes, job.Counters())
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for file, want := range map[string]string{
		"Avro-Binary\n": "jhist.format",
		head + "{":      "line 3",
		head + line("TASK_STARTED", `"taskid":"task_1_0001_x_1"`):                                             "not the id of a map",
		head + strings.Repeat("x", maxLine):                                                                   "too long",
		head + strings.Repeat(line("AM_STARTED", `"containerId":"container_1_0001_01_000001"`), maxMasters+1): "masters",
	} {
		if _, err := Read(app, strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheFileIsFoundInAContainersResults(t *testing.T) {
	var results bytes.Buffer
	packed := gzip.NewWriter(&results)
	archive := tar.NewWriter(packed)
	header := archive.WriteHeader(&tar.Header{Name: "job-history/ann/job.jhist", Size: int64(len(failedJob))})
	_, content := io.WriteString(archive, failedJob)
	if err := errors.Join(header, content, archive.Close(), packed.Close()); err != nil {
		t.Fatal(err)
	}
	if job, err := ReadResults(app, bytes.NewReader(results.Bytes())); err != nil || value(job, "g", "RECORDS") != 7 {
		t.Errorf("got %v, %v", job, err)
	}
	if _, err := ReadResults(app, bytes.NewReader(results.Bytes()[:results.Len()/2])); err == nil {
		t.Error("half of them were taken for the whole")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(failedJob, int32(0), int32(10))
	f.Add(head+`{"type":"TASK_FAILED","event":{"a":null}}`, int32(-1), int32(-1))
	f.Fuzz(func(t *testing.T, file string, from, limit int32) {
		job, err := Read(app, strings.NewReader(file))
		if err != nil {
			return
		}
		events := job.Completions(from, limit).GetEvents()
		for _, event := range events {
			job.Diagnostics(event.GetAttempt())
			job.Attempt(event.GetAttempt())
		}
		job.Tasks(hadooppb.TaskID_MAP)
		if report := job.Report(hadooppb.JobReply_FAILED); report.GetState() != hadooppb.JobReply_FAILED || report.GetMapProgress() > 1 || len(events) > max(int(limit), 0) {
			t.Errorf("got %v and %d events", report, len(events))
		}
	})
}

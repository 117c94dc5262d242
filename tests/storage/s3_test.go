package storage

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/seaweed"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// A large file has a whole part, a short one and a last chunk. A small one is one chunk.
const largeFile, smallFile = 5<<20 + 77, 100 << 10

// s3Stage is a cluster and its store.
type s3Stage struct {
	*stage.Stage
	s3 *seaweed.Server
}

// copyJob is a task that prints its upload, and leaves it as its result. Its content is new, so no node has it.
type copyJob struct {
	content, input, app string
}

func newCopyJob(t *testing.T, size int) *copyJob {
	t.Helper()
	content := string(testfile.Random(size))
	return &copyJob{content: content, input: testfile.Put(t, t.TempDir(), "in", content)}
}

// args runs a script in the task first.
func (j *copyJob) args(first string) []string {
	return []string{"--file", j.input, "--output", "out", "--", "sh", "-c", first + "\ntee out <in"}
}

func (s s3Stage) runCopy(size int) *copyJob {
	s.T.Helper()
	j, dir := newCopyJob(s.T, size), s.T.TempDir()
	s.wantCopy(j, s.Run(append([]string{"run", "--output-dir", dir}, j.args("")...)...), dir)
	return j
}

// wantCopy checks a run of the job, and notes its id.
func (s s3Stage) wantCopy(j *copyJob, got cluster.Result, dir string) {
	s.T.Helper()
	if got.Status != 0 || got.Stdout != j.content || testfile.Text(s.T, dir, "0", "out") != j.content {
		s.T.Fatalf("a copy of %d bytes differs; it printed %d, and ended with status %d: %s", len(j.content), len(got.Stdout), got.Status, got.Stderr)
	}
	j.app = cluster.NewestApp(s.T, s.Cluster)
}

func (s s3Stage) wantStored(j *copyJob) {
	s.T.Helper()
	dir := s.T.TempDir()
	if s.MustRun("app", "fetch", j.app, dir); testfile.Text(s.T, dir, "0", "out") != j.content || s.MustRun("logs", j.app) != j.content {
		s.T.Errorf("what is stored of %s is not what it wrote", j.app)
	}
}

// added returns the objects that a step adds to the bucket.
func (s s3Stage) added(step func()) map[string]int64 {
	before := s.s3.Objects()
	step()
	after := s.s3.Objects()
	maps.DeleteFunc(after, func(name string, _ int64) bool { return before[name] > 0 })
	return after
}

func (s s3Stage) stillThere(objects map[string]int64) (count int) {
	for name := range s.s3.Objects() {
		if objects[name] > 0 {
			count++
		}
	}
	return count
}

func TestS3KeepsUsersBytes(t *testing.T) {
	t.Parallel()
	s3 := seaweed.Start(t)
	s := s3Stage{stage.New(t, cluster.Options{Users: []string{"ann"}, Env: s3.Env(), Settings: "storage: {logs: 2M}"}), s3}
	earlier := s.runCopy(1 << 20) // which makes more than NATS is left with, once there is S3
	s.Must(os.WriteFile(s.ServiceConfig(), []byte(strings.Replace(testfile.Text(t, s.ServiceConfig()), "storage: {", "storage: {blobs: "+s3.Location()+", ", 1)), 0o600))
	s.Restart(cluster.ClientAPI)
	s.wantStored(earlier)

	kept := s.largeFilesGoDirectly()
	s.partsAreChargedAndChecked()
	s.damageIsReported()
	s3.CutSigned()
	var relayed *copyJob
	objects := s.added(func() { relayed = s.runCopy(largeFile) })
	if len(objects) < 3*largeFile/launch.ChunkSize {
		t.Errorf("with no signed URL every chunk is an object, and a copy made %d", len(objects))
	}
	s3.Mend()
	s.MustRun("files", "rm", relayed.app)
	cluster.Eventually(t, "its objects to go", func() bool { return s.stillThere(objects) == 0 })

	s.restoreLeavesUnknownBlobs()
	s.wantStored(earlier)
	s.wantStored(kept)
	if strings.Contains(s.Log(cluster.ClientAPI)+s.Log(s.Nodes[0]), s3.Secret) {
		t.Error("a log has the secret key")
	}
}

func (s s3Stage) largeFilesGoDirectly() (j *copyJob) {
	js, inS3 := s.Core(), int64(0)
	inNATS := cluster.Held(s.T, js, cluster.FileStream).LastSeq
	s.s3.Requests()
	for _, size := range s.added(func() { j = s.runCopy(largeFile) }) {
		inS3 += size
	}
	if now := cluster.Held(s.T, js, cluster.FileStream).LastSeq; now != inNATS || inS3 < 3*largeFile-1024 {
		s.T.Errorf("a copy of %d bytes put %d in S3, and %d blobs in NATS", largeFile, inS3, now-inNATS)
	}
	// The upload and the results each go up in two parts, and come down in eleven chunks.
	if signed := s.s3.Requests().Signed; signed[http.MethodPut] != 4 || signed[http.MethodGet] < 20 {
		s.T.Errorf("the requests by signed URL were %v", signed)
	}
	return j
}

func (s s3Stage) partsAreChargedAndChecked() {
	t, ann, data := s.T, s.User("ann"), testfile.Random(launch.ChunkSize)
	hash, other := fmt.Sprintf("%x", sha256.Sum256(data)), strings.Repeat("0", 64)
	ask := func(as *cluster.Caller, hash string, part *weftv1.Part) (*weftv1.PutReply, error) {
		reply := new(weftv1.PutReply)
		return reply, as.Call("file-put", &weftv1.PutFileRequest{Sha256: hash, Part: part}, reply)
	}
	put := func(url string, data []byte) int {
		request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPut, url, bytes.NewReader(data))
		s.Must(err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		s.Must(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	stored := func() bool {
		var reply weftv1.HasFileReply
		err := ann.Call("file-has", &weftv1.HasFileRequest{Sha256: hash, Size: launch.ChunkSize}, &reply)
		return err == nil && reply.GetStored()
	}
	s.MustRun("files", "quota", "ann", "1M")
	signed, err := ask(ann, hash, &weftv1.Part{Length: launch.ChunkSize})
	s.Must(err)
	charged := cluster.StorageOf(t, s.Cluster, "ann").Files
	if second, err := ask(ann, other, &weftv1.Part{Length: launch.ChunkSize}); charged < launch.ChunkSize || !errors.Is(err, apierr.Limit) || second.GetUrl() != "" {
		t.Errorf("a part that is yet to come is charged %d bytes, and one more than the quota allows gets %v", charged, second)
	}
	if status := put(signed.GetUrl(), data[:9]); status != http.StatusForbidden {
		t.Errorf("another length gets the status %d", status)
	}
	if _, err := ask(ann, hash, &weftv1.Part{Key: signed.GetKey()}); !errors.Is(err, apierr.Conflict) || stored() {
		t.Errorf("a part that is absent gets %v", err)
	}
	if status := put(signed.GetUrl(), data); status != http.StatusOK {
		t.Fatalf("the part gets the status %d", status)
	}
	_, anotherFile := ask(ann, other, &weftv1.Part{Key: signed.GetKey()})
	_, anotherUser := ask(s.Admin(), hash, &weftv1.Part{Key: signed.GetKey()})
	_, anotherKey := ask(ann, hash, &weftv1.Part{Key: signed.GetKey() + "a"})
	for _, err := range []error{anotherFile, anotherUser, anotherKey} {
		if !errors.Is(err, apierr.Conflict) || stored() {
			t.Errorf("a key that was not given out for the file gets %v", err)
		}
	}
	for range 2 {
		_, err := ask(ann, hash, &weftv1.Part{Key: signed.GetKey()})
		s.Must(err)
	}
	if now := cluster.StorageOf(t, s.Cluster, "ann").Files; !stored() || now != charged {
		t.Errorf("a part that was charged %d bytes has arrived, and is charged %d", charged, now)
	}
}

func (s s3Stage) damageIsReported() {
	for what, damage := range map[string]func(name string, size int64){
		"missing": func(name string, _ int64) { s.s3.Remove(name) },
		"altered": func(name string, size int64) { s.s3.Write(name, testfile.Random(int(size))) },
		"short":   func(name string, size int64) { s.s3.Write(name, testfile.Random(int(size/3))) },
	} {
		var j *copyJob
		for name, size := range s.added(func() { j = s.runCopy(2 << 20) }) {
			if size > smallFile {
				damage(name, size)
			}
		}
		s.Kill(cluster.ClientAPI) // which would still have the output in memory
		s.Restart(cluster.ClientAPI)
		dir := s.T.TempDir()
		fetched, printed := s.Run("app", "fetch", j.app, dir), s.Run("app", "attach", j.app)
		if _, err := os.Stat(dir + "/0/out"); fetched.Status != 1 || err == nil || !strings.Contains(fetched.Stderr, "task 0") || !strings.Contains(fetched.Stderr, "damaged") {
			s.T.Errorf("results that are %s give %+v, and their file %v", what, fetched, err)
		}
		if printed.Status != 1 || len(printed.Stdout) >= len(j.content) || !strings.Contains(printed.Stderr, "task 0: output is missing") {
			s.T.Errorf("output that is %s gives %d bytes, status %d and %s", what, len(printed.Stdout), printed.Status, printed.Stderr)
		}

		// An upload that no node has yet.
		j = newCopyJob(s.T, 2<<20)
		for name, size := range s.added(func() { _, err := s.Client.Upload(s.T.Context(), "in", strings.NewReader(j.content)); s.Must(err) }) {
			if size > launch.ChunkSize {
				damage(name, size)
			}
		}
		run := append([]string{"run", "--output-dir", dir}, j.args("")...)
		if got := s.Run(run...); got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "task 0 failed") || !strings.Contains(got.Stderr, "damaged") {
			s.T.Errorf("an upload that is %s gives %d bytes, status %d and %s", what, len(got.Stdout), got.Status, got.Stderr)
		} else if strings.Contains(got.Stderr, "remove it with `weft files rm`") {
			s.MustRun("files", "rm", cluster.NewestApp(s.T, s.Cluster))
		}
		s.wantCopy(j, s.Run(run...), dir)
	}
}

func (s s3Stage) restoreLeavesUnknownBlobs() {
	t, file := s.T, s.T.TempDir()+"/backup"
	known := s.s3.Objects()
	report := s.MustRun("backup", file)
	if info, err := os.Stat(file); err != nil || info.Size() > largeFile || !strings.Contains(report, "which are not in the backup") {
		t.Errorf("the backup is %+v, %v, and says:\n%s", info, err, report)
	}
	unknown := s.added(func() { s.runCopy(smallFile) })
	foreign := s.added(func() {
		for _, name := range []string{"notes.txt", "photos/cat", "abcdefghij/short"} {
			s.s3.Write(name, []byte("not Weft's"))
		}
	})
	s.RestoreApart(file)
	var later *copyJob
	fresh := s.added(func() { later = s.runCopy(smallFile) })
	expect.Result(t, s.Run("--config", s.UserConfig("ann"), "files", "rm", "--unknown"), 1, "only an admin")
	if there := s.stillThere(unknown); there != len(unknown) || there < 3 {
		t.Errorf("a restored cluster has left %d of the %d blobs that it does not know of", there, len(unknown))
	}
	before := s.s3.Objects()
	said := s.MustRun("files", "rm", "--unknown")
	if s.stillThere(unknown) > 0 || s.stillThere(foreign) != len(foreign) || s.stillThere(fresh) != len(fresh) || s.stillThere(known) < len(known)/2 ||
		said != fmt.Sprintf("deleted %d blobs\n", len(before)-s.stillThere(before)) {
		t.Errorf("it says %q, and the objects have gone from %v to %v", said, slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(s.s3.Objects())))
	}
	s.wantStored(later)
}

// gated starts a copy whose task has its upload, and waits to be let go.
func (s s3Stage) gated(j *copyJob) (run cluster.Started, dir string, release func()) {
	dir, gate := s.T.TempDir(), s.T.TempDir()
	script := fmt.Sprintf(`touch '%s/began'; until [ -e '%[1]s/go' ]; do sleep 0.05; done`, gate)
	run = cluster.Background(s.T, s.Command(append([]string{"run", "--output-dir", dir}, j.args(script)...)...))
	cluster.Eventually(s.T, "the task to begin", func() bool { _, err := os.Stat(gate + "/began"); return err == nil })
	return run, dir, func() { testfile.Put(s.T, gate, "go", "") }
}

func (s s3Stage) awaitWords(run cluster.Started, words string) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprintf("%q to say %q", run.Args[1:], words), func() bool { return strings.Contains(run.SoFar().Stderr, words) })
}

func TestARunWaitsForS3AndSaysWhy(t *testing.T) {
	t.Parallel()
	s3 := seaweed.Start(t)
	s := s3Stage{stage.New(t, cluster.Options{Dev: true, Env: s3.Env(), Settings: "storage: {blobs: " + s3.Location() + "}"}), s3}
	s3.Slow(700 * time.Millisecond) // past a caller's patience, so requests are repeated
	earlier := s.runCopy(600 << 10)
	s3.Mend()

	// One run each meets the outage on its way up, into its task, out of its task, and down.
	uploading, starting, ending := newCopyJob(t, largeFile), newCopyJob(t, smallFile), newCopyJob(t, largeFile)
	uploadDir, startDir, fetchDir := t.TempDir(), t.TempDir(), t.TempDir()
	end, endDir, release := s.gated(ending)
	blocker := s.Detach("--vcores", "8", "--", "sleep", "600")
	cluster.Eventually(t, "the node to fill", func() bool { return strings.Contains(cluster.TaskStates(t, s.Cluster, blocker), "RUNNING") })
	start := cluster.Background(t, s.Command(append([]string{"run", "--vcores", "8", "--output-dir", startDir}, starting.args("")...)...))
	s.awaitWords(start, "submitted")
	s3.Down()
	release()
	s.MustRun("app", "kill", blocker)
	upload := cluster.Background(t, s.Command(append([]string{"run", "--output-dir", uploadDir}, uploading.args("")...)...))
	fetch := cluster.Background(t, s.Command("app", "fetch", earlier.app, fetchDir))
	for _, run := range []cluster.Started{upload, start, end, fetch} {
		s.awaitWords(run, "cannot be reached")
	}
	s3.Mend()
	s.wantCopy(uploading, upload.Result(), uploadDir)
	s.wantCopy(starting, start.Result(), startDir)
	s.wantCopy(ending, end.Result(), endDir)
	if expect.Result(t, fetch.Result(), 0); testfile.Text(t, fetchDir, "0", "out") != earlier.content {
		t.Error("the results that were fetched through the outage are not what the task wrote")
	}
}

func TestAFullS3StoreFailsTheTaskByNameAndLosesNothing(t *testing.T) {
	t.Parallel()
	s3 := seaweed.Start(t)
	s := s3Stage{stage.New(t, cluster.Options{Dev: true, Env: s3.Env(), Settings: "storage: {blobs: " + s3.Location() + "}\nnode: {room_wait: 1s}"}), s3}
	earlier, j := s.runCopy(smallFile), newCopyJob(t, largeFile)
	run, _, release := s.gated(j)
	s3.Fill()
	release()
	got := run.Result()
	got.Stdout = ""
	expect.Result(t, got, 1, "task 0 failed with exit status -111", "may be full", "its node offers them again")
	j.app = cluster.NewestApp(t, s.Cluster)
	s.wantStored(earlier)

	s3.Mend()
	cluster.Eventually(t, "the results and the output", func() bool {
		return s.Run("app", "fetch", j.app, t.TempDir()).Status == 0 && len(s.Run("logs", j.app).Stdout) == len(j.content)
	})
	s.wantStored(j)
}

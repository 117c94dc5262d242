package check

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// BatchWork is the part of a batch's task that prints and leaves a result, as [written] expects. It needs n, the number of
// its container, and [Job.Trickle] as $1. One task in 10 prints several chunks, and one container in 13 prints a trickle.
const BatchWork = `i=$WEFT_TASK_INDEX
echo "task $i $WEFT_CONTAINER_ID" | tee out
if [ $((i % 10)) = 0 ]; then cat in in; else head -c $((i * i * 20)) in; fi
if [ $i = 7 ]; then cat in; else head -c $((i * 50)) in; fi >> out
if [ $((n % 13)) = 0 ]; then for line in $(seq $1); do echo $line; sleep 0.2; done; else sleep 0.$((n % 7)); fi`

// SweepWork is a short task. It prints the first line of [BatchWork], and leaves nothing.
const SweepWork = `echo "task $WEFT_TASK_INDEX $WEFT_CONTAINER_ID"; sleep 0.1` //nolint:gosec // it is a script, though its name has "pW" in it

// Upload returns the file called in, which is more than one chunk. Batches share a few, since none can be removed while
// their user has a master of their own, which might yet name it. A soak would otherwise fill the user's share.
func Upload(name string) []byte {
	const kinds = 8
	data := make([]byte, 600_000)
	_, _ = rand.NewChaCha8([32]byte{sha256.Sum256([]byte(name))[0] % kinds}).Read(data) // it never fails
	return data
}

func firstLine(i int, id ids.Container) []byte { return fmt.Appendf(nil, "task %d %s\n", i, id) }

// written returns what a container of a batch prints, and its result.
func written(upload []byte, trickle, i int, id ids.Container) (stdout, result []byte) {
	head := firstLine(i, id)
	stdout, result = slices.Concat(head, upload[:i*i*20]), slices.Concat(head, upload[:i*50])
	if i%10 == 0 {
		stdout = slices.Concat(head, upload, upload)
	}
	if i == 7 {
		result = slices.Concat(head, upload)
	}
	for line := 1; id.Number%13 == 0 && line <= trickle; line++ {
		stdout = fmt.Appendln(stdout, line)
	}
	return stdout, result
}

// Digest stands for some bytes, of which a soak has too many to keep.
type Digest struct {
	Size   int
	SHA256 [sha256.Size]byte
}

// DigestOf is the same only for the same bytes.
func DigestOf(data []byte) Digest { return Digest{len(data), sha256.Sum256(data)} }

func (d Digest) String() string { return fmt.Sprintf("%d bytes (%x)", d.Size, d.SHA256[:4]) }

// bytesArriveWhole wants of each task exactly what the container that succeeded wrote, and nothing of any other.
func (t *trial) bytesArriveWhole() {
	for _, job := range t.Jobs {
		if job.Tasks == 0 {
			continue
		}
		upload, printed, results := Upload(job.Name), map[int][]Digest{}, maps.Clone(job.Results)
		for _, p := range job.Printed {
			printed[p.Task] = append(printed[p.Task], p.Digest)
		}
		succeeded := t.successes(job.App)
		for task := range job.Tasks {
			path := strconv.Itoa(task) + "/out"
			gotStdout, gotResult := printed[task], results[path]
			delete(printed, task)
			if !job.Sweep {
				delete(results, path)
			}
			if job.Status != 0 && slices.Contains(job.Named, task) {
				continue
			}
			id, ok := succeeded[task]
			if !ok {
				t.broken(Whole, "task %d of %s never succeeded, and the run did not fail and name it", task, job.App)
				continue
			}
			stdout, result := firstLine(task, id), []byte(nil)
			if !job.Sweep {
				stdout, result = written(upload, job.Trickle, task, id)
			}
			if want := DigestOf(stdout); !slices.Equal(gotStdout, []Digest{want}) {
				t.broken(Whole, "task %d printed %v in %s, and the run printed %v", task, want, id, gotStdout)
			}
			if want := DigestOf(result); gotResult != want && !job.Sweep {
				t.broken(Whole, "task %d left %v in %s, and the run fetched %v", task, want, id, gotResult)
			}
		}
		if len(printed) > 0 {
			t.broken(Whole, "the run of %s printed what no task did: %v", job.App, printed)
		}
		if len(results) > 0 {
			t.broken(Whole, "the run of %s fetched what no task left: %v", job.App, results)
		}
	}
}

// successes returns, by task, the container in which it succeeded.
func (t *trial) successes(app ids.App) map[int]ids.Container {
	succeeded := map[int]ids.Container{}
	for _, note := range t.Notes {
		if c := t.byID[note.Container]; !note.End && note.Container.App() == app && c != nil && c.finish != nil && c.finish.ExitStatus == status.ExitSuccess {
			succeeded[note.Task] = c.ID
		}
	}
	return succeeded
}

// Package trace owns the workload files of other systems, and how their jobs become a scenario's applications.
//
// Nothing is dropped or changed in silence: a bad row is an error with its line, and a row that cannot be
// replayed as it stands is counted in a [Note].
package trace

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Format is a kind of trace.
type Format string

// The formats.
const (
	SWIM Format = "swim"
	SLS  Format = "sls"
	SWF  Format = "swf"
)

// FormatOf returns the format that a file's name implies, or "".
func FormatOf(path string) Format {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	return map[string]Format{".tsv": SWIM, ".json": SLS, ".swf": SWF}[extension]
}

// Options says how to replay a trace.
type Options struct {
	Format Format
	Load   float64 // the share of the cluster that arrivals are scaled to offer; 0 leaves them as they are
	Model  Model   // for SWIM
}

// Note counts the places in a file that were not taken as they stand, for one cause.
type Note struct {
	File, What       string
	Count, FirstLine int
}

func (n Note) String() string {
	return fmt.Sprintf("%s: %s: %d, the first on line %d", n.File, n.What, n.Count, n.FirstLine)
}

type notes struct {
	file string
	all  []Note
}

func (n *notes) note(line int, what string) {
	i := slices.IndexFunc(n.all, func(old Note) bool { return old.What == what })
	if i < 0 {
		i, n.all = len(n.all), append(n.all, Note{File: n.file, What: what, FirstLine: line})
	}
	n.all[i].Count++
}

// replay is a trace that is being read.
type replay struct {
	notes
	cluster *scenario.Scenario
	queues  map[string]string // the full name of each leaf, by every name that it goes by
	apps    []scenario.App
}

// Add adds the jobs of a trace to a scenario, the first at time 0. Every error is a [*yamlfile.Error].
func Add(sc *scenario.Scenario, path string, o Options) ([]Note, error) {
	if len(sc.Nodes) == 0 {
		return nil, yamlfile.Errorf(sc.File, 0, "there are no nodes to replay the trace on")
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	r := replay{notes: notes{file: path}, cluster: sc, queues: map[string]string{}}
	r.learnQueues("root", sc.Queues.GetRoot())
	switch o.Format {
	case SWIM:
		err = eachRow(path, text, newSWIM(&r, o.Model).row)
	case SWF:
		err = eachRow(path, text, newSWF(&r).row)
	case SLS:
		err = eachObject(path, text, newSLS(&r).job)
	}
	if err == nil && len(r.apps) == 0 {
		err = yamlfile.Errorf(path, 0, "the file has no job that can be replayed")
	}
	if err == nil {
		err = r.schedule(o.Load)
	}
	if err == nil {
		sc.Apps = append(sc.Apps, r.apps...)
	}
	return r.all, err
}

func (r *replay) learnQueues(path string, q *weftv1.QueueSpec) {
	for _, child := range q.GetQueues() {
		r.learnQueues(path+"."+child.GetName(), child)
	}
	if len(q.GetQueues()) > 0 {
		return
	}
	if _, taken := r.queues[q.GetName()]; !taken {
		r.queues[q.GetName()] = q.GetName() // the scheduler refuses it if it is ambiguous
	}
	r.queues[path], r.queues[strings.TrimPrefix(path, "root.")] = path, path
}

// add adds a job. Its request names the queue that the trace does, if any.
func (r *replay) add(line int, app scenario.App) error {
	if len(r.cluster.Apps)+len(r.apps) >= scenario.MaxApps {
		return fmt.Errorf("with this job there are more than %d applications, which is the limit", scenario.MaxApps)
	}
	request := app.Request
	if named := request.GetQueue(); named != "" {
		request.Queue = r.queues[named]
		if request.GetQueue() == "" {
			r.note(line, "jobs left to the placement rules, since the cluster lacks their queue")
		}
	}
	request.SubmissionId, request.Name = uuid.Nil.String(), app.Name
	err := check.Submit(request)
	request.SubmissionId, request.Name = "", ""
	app.User = cmp.Or(app.User, ids.User("user"))
	r.apps = append(r.apps, app)
	return err
}

// schedule moves the first arrival to time 0, and scales the others to a load.
func (r *replay) schedule(load float64) error {
	slices.SortStableFunc(r.apps, func(a, b scenario.App) int { return cmp.Compare(a.At, b.At) })
	first := r.apps[0].At
	span, scale := r.apps[len(r.apps)-1].At-first, 1.0
	if load > 0 {
		if span == 0 {
			return yamlfile.Errorf(r.file, 0, "every job arrives at the same time, so there are no gaps for --load to scale")
		}
		scaled := r.work() / load
		if scaled > scenario.Horizon.Seconds() {
			return yamlfile.Errorf(r.file, 0, "at a load of %g the jobs would take more than 100 years to arrive", load)
		}
		scale = scaled / span.Seconds()
	}
	for i := range r.apps {
		app := &r.apps[i]
		app.At -= first
		if load > 0 {
			app.At = time.Duration(float64(app.At) * scale).Round(time.Millisecond)
		}
	}
	return nil
}

// work returns for how many seconds the tasks would fill the cluster's memory or its vcores, whichever is longer.
func (r *replay) work() float64 {
	var memory, vcores, allMemory, allVCores float64
	for _, node := range r.cluster.Nodes {
		allMemory, allVCores = allMemory+float64(node.Capacity.GetMemoryMib()), allVCores+node.Capacity.GetVcores()
	}
	for _, app := range r.apps {
		for _, t := range app.Tasks {
			seconds, size := float64(t.Count)*t.Duration.Seconds(), t.Ask.GetResources()
			// The conversions forbid fusing, which only some processors do.
			memory, vcores = memory+float64(seconds*float64(size.GetMemoryMib())), vcores+float64(seconds*size.GetVcores())
		}
	}
	return max(memory/allMemory, vcores/allVCores)
}

// slot is the size of a task whose trace gives none.
func slot() *weftv1.Resources {
	return resource.Size{Memory: resource.GiB, VCores: resource.Core}.Proto()
}

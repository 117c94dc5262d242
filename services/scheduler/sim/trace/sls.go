package trace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// The defaults of SLS.
const (
	slsPriority   = 20
	slsNodeMiB    = 10240
	slsNodeVCores = 10
)

const maxAmount = 1 << 30

// The keys of SLS, besides those of further resources. A few mean nothing to a replay.
var (
	jobKeys = strings.Fields(`am.type yarn.sls.am.type am.memory-mb am.vcores job.id job.count job.user job.queue.name job.label.expression
		job.start.ms job.end.ms job.tasks num.nodes num.racks`)
	taskKeys = strings.Fields(`count duration.ms container.duration.ms container.start.ms container.end.ms container.request.delay container.type
		container.execution.type container.priority container.host container.memory-mb container.vcores container.allocation.id`)
)

// sls reads the jobs of YARN's Scheduler Load Simulator. Keys and types may be in any letter case. Masters run in the
// cluster, and a job's label is the partition of its master and its tasks. A task's length is container.duration.ms,
// or else duration.ms, or else the time from container.start.ms to container.end.ms.
type sls struct {
	*replay
	hosts map[string]bool
	kinds []string // of resource, besides memory and vcores
}

func newSLS(r *replay) *sls {
	s, kinds := &sls{replay: r, hosts: map[string]bool{}}, map[string]int64{}
	for _, node := range r.cluster.Nodes {
		s.hosts[string(node.Name)] = true
		maps.Copy(kinds, node.Capacity.GetOthers())
	}
	s.kinds = slices.Sorted(maps.Keys(kinds))
	return s
}

func (s *sls) job(o *object) error {
	switch {
	case o.has("num.nodes") && !o.has("job.tasks"):
		s.note(o.line, "objects skipped, since they give num.nodes and the cluster is given already")
		return nil
	case o.has("rack") && o.has("nodes"):
		return errors.New("this is a rack and not a job; give an SLS topology with --nodes")
	case !o.has("job.start.ms"):
		return errors.New("the job has no job.start.ms")
	}
	partition, kind := o.text("job.label.expression"), cmp.Or(o.text("am.type"), o.text("yarn.sls.am.type"), "mapreduce")
	app := scenario.App{User: ids.User(cmp.Or(o.text("job.user"), "default")), At: o.millis("job.start.ms")}
	s.noteUnknown(o, jobKeys, "am.")
	err := o.each("job.tasks", func(task *object) error {
		s.noteUnknown(task, taskKeys, "container.")
		tasks, err := s.tasks(task, partition)
		tasks.Last = strings.EqualFold(kind, "mapreduce") && strings.EqualFold(task.text("container.type"), "reduce")
		app.Tasks = append(app.Tasks, tasks)
		return err
	})
	name, copies := cmp.Or(o.text("job.id"), "job"+strconv.Itoa(len(s.apps))), max(o.count("job.count", 1, 0, scenario.MaxApps), 1)
	master := &weftv1.Master{Resources: s.size(o, "am."), Partition: partition, Launch: scenario.Launch()}
	for i := int64(0); i < copies && err == nil; i++ {
		app.Name = name
		if copies > 1 {
			app.Name = fmt.Sprint(name, "-", i)
		}
		app.Request = &weftv1.SubmitRequest{Queue: o.text("job.queue.name"), Master: master}
		err = s.add(o.line, app)
	}
	return err
}

// maxNotes keeps a file of keys that all differ from getting a note for each.
const maxNotes = 20

// noteUnknown points out a slip, such as container.memory, which would leave the default in force.
func (s *sls) noteUnknown(o *object, known []string, resourcePrefix string) {
	var unknown []string
	for key := range o.keys {
		if kind, ok := strings.CutPrefix(key, resourcePrefix); !slices.Contains(known, key) && (!ok || !slices.Contains(s.kinds, kind)) {
			unknown = append(unknown, key)
		}
	}
	slices.Sort(unknown)
	for _, key := range unknown {
		what := fmt.Sprintf("values of %.80q skipped, since it is no key of SLS and no resource of a node", key)
		if len(s.all) >= maxNotes && !slices.ContainsFunc(s.all, func(n Note) bool { return n.What == what }) {
			what = "values of further unknown keys skipped"
		}
		s.note(o.line, what)
	}
}

func (s *sls) tasks(o *object, partition string) (scenario.Tasks, error) {
	ask := &weftv1.Ask{
		Resources: s.size(o, "container."), Priority: int32(o.count("container.priority", slsPriority, 0, math.MaxInt32)), Partition: partition,
	}
	switch execution := o.text("container.execution.type"); strings.ToUpper(execution) {
	case "OPPORTUNISTIC":
		ask.Opportunistic = true
	case "GUARANTEED", "":
	default:
		o.refuse("container.execution.type: %.80q is not GUARANTEED or OPPORTUNISTIC", execution)
	}
	if place := o.text("container.host"); place != "" {
		rack, host := path.Split(place)
		ask.Hosts, rack = []string{host}, strings.Trim(rack, "/")
		if rack != "" {
			ask.Racks = []string{rack}
		}
		if !s.hosts[host] {
			s.note(o.line, "tasks that prefer a host which the cluster lacks")
		}
	}
	sample := proto.CloneOf(ask)
	sample.Id, sample.Count = 1, 1
	err := check.Allocate(&journalpb.Allocate{Asks: []*weftv1.Ask{sample}})
	if e, ok := errors.AsType[*apierr.Error](err); ok {
		err = fmt.Errorf("the task's %s: %s", strings.TrimPrefix(e.Field, "asks[0]."), e.Message)
	}
	return scenario.Tasks{
		Line: o.line, Ask: ask, Count: max(o.count("count", 1, 0, scenario.MaxTasks), 1), Duration: duration(o), At: o.millis("container.request.delay"),
	}, err
}

func duration(o *object) (d time.Duration) {
	switch {
	case o.has("container.duration.ms"):
		d = o.millis("container.duration.ms")
	case o.has("duration.ms"):
		d = o.millis("duration.ms")
	case o.has("container.start.ms") && o.has("container.end.ms"):
		d = o.millis("container.end.ms") - o.millis("container.start.ms")
	default:
		o.refuse("the task needs container.duration.ms, or container.start.ms and container.end.ms")
	}
	if d <= 0 {
		o.refuse("the task lasts %s, and must end after it starts", d)
	}
	return d
}

func (s *sls) size(o *object, prefix string) *weftv1.Resources {
	size := slot()
	size.MemoryMib, size.Vcores = o.count(prefix+"memory-mb", size.GetMemoryMib(), 1, maxAmount), float64(o.count(prefix+"vcores", 1, 1, maxAmount))
	for _, kind := range s.kinds {
		setOther(size, kind, o.count(prefix+kind, 0, 0, maxAmount))
	}
	return size
}

func setOther(size *weftv1.Resources, kind string, amount int64) {
	if amount == 0 {
		return
	}
	if size.Others == nil {
		size.Others = map[string]int64{}
	}
	size.Others[kind] = amount
}

// AddNodes adds the nodes of an SLS topology to a scenario. Every error is a [*yamlfile.Error].
func AddNodes(sc *scenario.Scenario, file string) ([]Note, error) {
	text, err := read(file)
	if err != nil {
		return nil, err
	}
	n, taken, before := notes{file: file}, map[ids.Node]bool{}, len(sc.Nodes)
	for _, node := range sc.Nodes {
		taken[node.Name] = true
	}
	err = eachObject(file, text, func(rack *object) error {
		return rack.each("nodes", func(o *object) error {
			node := slsNode(o, strings.Trim(rack.text("rack"), "/"))
			switch {
			case node.Name == "":
				n.note(o.line, "nodes skipped, since they have no name")
				return nil
			case taken[node.Name]:
				return fmt.Errorf("there is already a node %.80q", node.Name)
			case len(sc.Nodes) >= scenario.MaxNodes:
				return fmt.Errorf("with this there are more than %d nodes, which is the limit", scenario.MaxNodes)
			case strings.Contains(o.text("labels"), ","):
				n.note(o.line, "nodes that keep only their first label, since a node is in one partition")
			}
			taken[node.Name], sc.Nodes = true, append(sc.Nodes, node)
			return check.RegisterNode(node.Request(1))
		})
	})
	if err == nil && len(sc.Nodes) == before {
		err = yamlfile.Errorf(file, 0, "the file has no nodes")
	}
	return n.all, err
}

func slsNode(o *object, rack string) scenario.Node {
	size := &weftv1.Resources{MemoryMib: o.count("memory-mb", slsNodeMiB, 1, maxAmount), Vcores: float64(o.count("vcores", slsNodeVCores, 1, maxAmount))}
	for _, key := range slices.Sorted(maps.Keys(o.keys)) {
		if !slices.Contains([]string{"node", "labels", "memory-mb", "vcores"}, key) {
			setOther(size, key, o.count(key, 0, 0, maxAmount))
		}
	}
	label := o.text("labels") + ","
	return scenario.Node{
		Line: o.line, Name: ids.Node(o.text("node")), Rack: rack, Capacity: size, Partition: strings.TrimSpace(label[:strings.IndexAny(label, ",(")]),
	}
}

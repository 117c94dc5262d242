package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Number returns the id of the job, or of its whole array.
func (j *Job) Number() string { return strconv.Itoa(int(j.App.ID.Number)) }

// ID returns such as 7, 7_3 or 7_[4-9%2].
func (r *Record) ID() string {
	if r.Unstarted != nil {
		return r.Number() + "_[" + r.Unstarted.String() + "]"
	}
	return r.RawID()
}

// NumericID returns its SLURM_JOB_ID.
func (r *Record) NumericID() string {
	if r.Index != NoIndex {
		return strconv.FormatInt(slurm.ElementID(r.App.ID.Number, r.Index), 10)
	}
	return r.Number()
}

// RawID is [Record.ID] with no ranges. Slurm has the numeric id here, but Snakemake looks for a task as 7_3 and then as 7,
// and so would never find it.
func (r *Record) RawID() string {
	if r.Index != NoIndex {
		return r.Number() + "_" + strconv.Itoa(r.Index)
	}
	return r.Number()
}

// Indexes returns the index or the indexes, or nothing for a job that is no array.
func (r *Record) Indexes() string {
	switch {
	case r.Unstarted != nil:
		return r.Unstarted.String()
	case r.Index != NoIndex:
		return strconv.Itoa(r.Index)
	}
	return ""
}

// Why returns the reason that squeue and scontrol give.
func (r *Record) Why() string {
	switch r.State {
	case Failed:
		if _, signal := r.Exit(); signal != 0 || r.Start.IsZero() {
			return "JobLaunchFailure"
		}
		return "NonZeroExitCode"
	case Timeout:
		return "TimeLimit"
	case OutOfMemory:
		return "OutOfMemory"
	case NodeFail:
		return "NodeDown"
	default:
		return cmp.Or(r.Reason, "None")
	}
}

// Exit returns the two halves of Slurm's ExitCode.
func (r *Record) Exit() (code, signal int) {
	const (
		signalled, lastSignal = 128, 64
		outOfMemory           = 125 // Slurm's own number
	)
	switch {
	case r.State == OutOfMemory:
		return 0, outOfMemory
	case r.State != Failed:
		return 0, 0
	case r.cause == nil || r.cause.ExitStatus < 0:
		return 1, 0
	case r.cause.ExitStatus > signalled && r.cause.ExitStatus <= signalled+lastSignal:
		return 0, int(r.cause.ExitStatus) - signalled
	}
	return int(r.cause.ExitStatus), 0
}

// ExitCode returns such as 3:0.
func (r *Record) ExitCode() string {
	code, signal := r.Exit()
	return strconv.Itoa(code) + ":" + strconv.Itoa(signal)
}

// Elapsed returns for how long it has run, in whole seconds.
func (r *Record) Elapsed(now time.Time) time.Duration {
	if r.Start.IsZero() {
		return 0
	}
	return time.Duration(max(cmp.Or(r.End, now).Unix()-r.Start.Unix(), 0)) * time.Second
}

// Begins returns when it started, or else when it is expected to. A job that ended with no start has the time of its end.
func (r *Record) Begins() time.Time { return cmp.Or(r.Start, r.Expected, r.End) }

// Ends returns when it ended, or else when its time limit will end it.
func (r *Record) Ends() time.Time {
	if r.End.IsZero() && r.TimeLimit > 0 && !r.Begins().IsZero() {
		return r.Begins().Add(r.TimeLimit)
	}
	return r.End
}

func (r *Record) hosts() []string {
	hosts := make([]string, len(r.Containers))
	for i := range r.Containers {
		hosts[i] = string(r.Containers[i].Node)
	}
	slices.SortFunc(hosts, layout.CompareNames)
	return slices.Compact(hosts)
}

// NodeList returns its nodes, such as n[1-3].
func (r *Record) NodeList() string {
	if len(r.Containers) == 1 {
		return string(r.Containers[0].Node)
	}
	return hostlist.Compress(r.hosts())
}

// FirstNode returns the node that runs its script.
func (r *Record) FirstNode() string {
	for i := range r.Containers {
		if r.Containers[i].Index == 0 || i == len(r.Containers)-1 {
			return string(r.Containers[i].Node)
		}
	}
	return ""
}

// NodeCount returns how many nodes it has or asks for.
func (r *Record) NodeCount() int {
	if r.Slurm {
		return r.Nodes
	}
	return max(len(r.hosts()), 1)
}

// CPUs returns how many it has or asks for.
func (r *Record) CPUs() int {
	if len(r.Containers) == 0 {
		return r.Tasks * r.CPUsPerTask
	}
	var sum resource.Cores
	for i := range r.Containers {
		sum += r.Containers[i].VCores
	}
	return int((sum + resource.Core - 1) / resource.Core)
}

// NodeMemory returns what it has or asks for on each node. It is 0 for a pending job that takes its queue's default.
func (r *Record) NodeMemory() resource.Memory {
	if len(r.Containers) > 0 {
		return r.Containers[0].Memory
	}
	return r.Memory
}

// Used returns the processor time of all its containers that have ended, and the highest of their peaks of memory.
func (r *Record) Used() (cpu time.Duration, peakBytes int64) {
	for i := range r.Containers {
		cpu, peakBytes = cpu+time.Duration(r.Containers[i].CPUMillis)*time.Millisecond, max(peakBytes, r.Containers[i].PeakMemoryBytes)
	}
	return cpu, peakBytes
}

// TRES returns all that it has or asks for, such as cpu=2,mem=1G,node=1.
func (r *Record) TRES() string {
	text := "cpu=" + strconv.Itoa(r.CPUs())
	for _, name := range slices.Sorted(maps.Keys(r.Gres)) {
		text += fmt.Sprintf(",gres/%s=%d", name, r.Gres[name]*int64(r.Nodes))
	}
	if memory := r.NodeMemory(); memory > 0 {
		text += ",mem=" + layout.Memory(memory*resource.Memory(r.NodeCount()))
	}
	return text + ",node=" + strconv.Itoa(r.NodeCount())
}

// Dependency returns what a pending job was told to wait for.
func (r *Record) Dependency() string {
	if r.Reason != "Dependency" || r.State != Pending {
		return layout.Null
	}
	words := map[status.After]string{status.AfterSucceeded: "afterok", status.AfterEnded: "afterany", status.AfterEach: "aftercorr"}
	items := make([]string, len(r.App.Dependencies))
	for i, d := range r.App.Dependencies {
		items[i] = fmt.Sprintf("%s:%d(unfulfilled)", words[d.Kind], d.App.Number)
	}
	return strings.Join(items, ",")
}

// Path returns the file that a pattern such as slurm-%j.out names. Letters that only a running job knows are left.
func (r *Record) Path(pattern string) string {
	if pattern == "" {
		return ""
	}
	pairs := []string{"%%", "%", "%j", r.NumericID(), "%A", r.Number(), "%x", r.Name, "%u", string(r.App.User)}
	if r.Index != NoIndex {
		pairs = append(pairs, "%a", r.Indexes())
	}
	if !path.IsAbs(pattern) {
		return path.Join(r.Dir, strings.NewReplacer(pairs...).Replace(pattern))
	}
	return strings.NewReplacer(pairs...).Replace(pattern)
}

// UIDs finds users' numbers on this machine, each once.
type UIDs map[string]string

// Of returns a user's number, or their name if this machine has no such account.
func (u UIDs) Of(name string) string {
	if _, known := u[name]; !known {
		u[name] = name
		if account, err := user.Lookup(name); err == nil {
			u[name] = account.Uid
		}
	}
	return u[name]
}

// UserName takes a user as an option names them: by name, or by their number on this machine.
func UserName(text string) string {
	if account, err := user.LookupId(text); err == nil {
		return account.Username
	}
	return text
}

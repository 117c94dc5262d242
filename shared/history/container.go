package history

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// ContainerStartData is written when a container is granted.
type ContainerStartData struct {
	ID        ids.Container   `json:"id"`
	Resources resource.Size   `json:"resources"`
	Node      ids.Node        `json:"node"`
	Priority  int32           `json:"priority"`
	StartedAt time.Time       `json:"started_at"`
	User      ids.User        `json:"user"`
	Group     string          `json:"group"` // the user's groups at the submission, sorted and joined by commas
	Queue     string          `json:"queue"`
	Ask       ids.Ask         `json:"ask_id"` // 0 for a master
	Index     int             `json:"ask_index"`
	Locality  status.Locality `json:"locality"`
	Master    bool            `json:"master"`

	Opportunistic bool `json:"opportunistic"` // as it was granted
	Successor     bool `json:"successor"`     // it was granted ahead of need, and this is its start
}

// NewContainerStartData returns a record with the fields that YARN's has.
func NewContainerStartData(id ids.Container, size resource.Size, node ids.Node, priority int32, started time.Time) *ContainerStartData {
	return &ContainerStartData{ID: id, Resources: size, Node: node, Priority: priority, StartedAt: started, Locality: status.LocalityNone}
}

func containerStart(p *weftv1.ContainerStartData) (*ContainerStartData, error) {
	id, err := ids.ParseContainer(p.GetId())
	d := NewContainerStartData(id, resource.FromProto(p.GetResources()), ids.Node(p.GetNode()), p.GetPriority(), rpc.Time(p.GetStartedAt()))
	d.User, d.Queue, d.Master, d.Opportunistic = ids.User(p.GetUser()), p.GetQueue(), p.GetMaster(), p.GetOpportunistic()
	d.Ask, d.Index, d.Locality = ids.Ask(p.GetAskId()), int(p.GetAskIndex()), status.Locality(p.GetLocality().String())
	d.Successor, d.Group = p.GetSuccessor(), p.GetGroup()
	return d, err
}

func (d *ContainerStartData) String() string {
	return ContainerHistoryData{ID: d.ID, Start: d}.String()
}

// ContainerFinishData is written when a container's room is free again.
// If its node never said, PeakMemoryBytes and CPUMillis are 0, and OutputBytes is -1.
type ContainerFinishData struct {
	ID               ids.Container `json:"id"`
	FinishedAt       time.Time     `json:"finished_at"`
	Diagnostics      string        `json:"diagnostics"`
	ExitStatus       status.Exit   `json:"exit_status"`
	PeakMemoryBytes  int64         `json:"peak_memory_bytes"`
	CPUMillis        int64         `json:"cpu_ms"`
	MemoryMiBSeconds float64       `json:"memory_mib_seconds"`
	VCoreSeconds     float64       `json:"vcore_seconds"`
	HeldMillis       int64         `json:"held_ms"` // without outages; 0 in records of the first release
	OutputBytes      int64         `json:"output_bytes"`
	Replaced         bool          `json:"replaced"` // its ask will be granted another, with the same index

	Execs        int64  `json:"execs,omitempty"`         // how many commands its user asked to run in it, as with weft exec
	ExecPrograms string `json:"exec_programs,omitempty"` // their programs, each once, joined by commas

	// The last move of its application while it ran, if there was one.
	FinalQueue string    `json:"final_queue,omitempty"`
	MovedAt    time.Time `json:"moved_at,omitzero"`
}

// NewContainerFinishData returns a record with the fields that YARN's has.
func NewContainerFinishData(id ids.Container, finished time.Time, diagnostics string, exit status.Exit) *ContainerFinishData {
	return &ContainerFinishData{ID: id, FinishedAt: finished, Diagnostics: diagnostics, ExitStatus: exit}
}

func containerFinish(p *weftv1.ContainerFinishData) (*ContainerFinishData, error) {
	id, err := ids.ParseContainer(p.GetId())
	d := NewContainerFinishData(id, rpc.Time(p.GetFinishedAt()), p.GetDiagnostics(), status.Exit(p.GetExitStatus()))
	d.PeakMemoryBytes, d.CPUMillis = p.GetPeakMemoryBytes(), p.GetCpuMs()
	d.MemoryMiBSeconds, d.VCoreSeconds, d.HeldMillis = p.GetMemoryMibSeconds(), p.GetVcoreSeconds(), p.GetHeldMs()
	d.OutputBytes, d.Replaced = p.GetOutputBytes(), p.GetReplaced()
	d.Execs, d.ExecPrograms = p.GetExecs(), p.GetExecPrograms()
	for _, move := range p.GetMoves() {
		d.FinalQueue, d.MovedAt = move.GetQueue(), rpc.Time(move.GetMovedAt())
	}
	return d, err
}

func (d *ContainerFinishData) String() string {
	return ContainerHistoryData{ID: d.ID, Finish: d}.String()
}

// ContainerHistoryData is a container's two records together. Either may be nil.
type ContainerHistoryData struct {
	ID     ids.Container
	Start  *ContainerStartData
	Finish *ContainerFinishData
}

// NewContainerHistoryData merges the records of one container. Either may be nil.
func NewContainerHistoryData(start *ContainerStartData, finish *ContainerFinishData) ContainerHistoryData {
	d := ContainerHistoryData{Start: start, Finish: finish}
	if start != nil {
		d.ID = start.ID
	} else if finish != nil {
		d.ID = finish.ID
	}
	return d
}

func (d ContainerHistoryData) String() string {
	var start, finish string
	if s := d.Start; s != nil {
		role := fmt.Sprintf("for ask %d[%d]", s.Ask, s.Index)
		if s.Master {
			role = "as master"
		} else if s.Opportunistic {
			role += " in spare room"
		}
		start = fmt.Sprintf("started on %q %s (%s)", s.Node, role, s.Resources)
	}
	if f := d.Finish; f != nil {
		finish = fmt.Sprintf("ended with exit status %d%s", f.ExitStatus, because(f.Diagnostics))
		if f.Execs > 0 {
			finish += fmt.Sprintf("; commands run in it with exec: %d (%q)", f.Execs, f.ExecPrograms)
		}
	}
	return sentence(d.ID, start, finish)
}

// MarshalJSON writes the fields of both records side by side. With no finish, finished_at and
// exit_status are null.
func (d ContainerHistoryData) MarshalJSON() ([]byte, error) {
	flat := struct {
		ID ids.Container `json:"id"`
		*ContainerStartData
		*ContainerFinishData
		FinishedAt *time.Time   `json:"finished_at"`
		ExitStatus *status.Exit `json:"exit_status"`
	}{ID: d.ID, ContainerStartData: d.Start, ContainerFinishData: d.Finish}
	if d.Finish != nil {
		flat.FinishedAt, flat.ExitStatus = &d.Finish.FinishedAt, &d.Finish.ExitStatus
	}
	return json.Marshal(flat)
}

package history

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// ApplicationStartData is written when an application is accepted.
type ApplicationStartData struct {
	ID          ids.App   `json:"id"`
	Name        string    `json:"name"`
	Type        string    `json:"type"`
	User        ids.User  `json:"user"`
	Queue       string    `json:"queue"`
	SubmittedAt time.Time `json:"submitted_at"`
	StartedAt   time.Time `json:"started_at"`
	Tags        []string  `json:"tags"`
	Priority    int32     `json:"priority"`

	Dependencies []Dependency `json:"dependencies,omitempty"` // the applications that it was told to wait for
}

// NewApplicationStartData returns a record with the fields that YARN's has.
func NewApplicationStartData(id ids.App, name, kind string, user ids.User, queue string, submitted, started time.Time) *ApplicationStartData {
	return &ApplicationStartData{
		ID: id, Name: name, Type: kind, User: user, Queue: queue, SubmittedAt: submitted, StartedAt: started, Tags: []string{},
	}
}

func applicationStart(p *weftv1.ApplicationStartData) (*ApplicationStartData, error) {
	id, err := ids.ParseApp(p.GetId())
	d := NewApplicationStartData(id, p.GetName(), p.GetType(), ids.User(p.GetUser()), p.GetQueue(),
		rpc.Time(p.GetSubmittedAt()), rpc.Time(p.GetStartedAt()))
	d.Tags, d.Priority = append(d.Tags, p.GetTags()...), p.GetPriority()
	if err == nil {
		d.Dependencies, err = DependenciesFromProto(p.GetDependencies())
	}
	return d, err
}

func (d *ApplicationStartData) String() string {
	return ApplicationHistoryData{ID: d.ID, Start: d}.String()
}

// ApplicationFinishData is the last record of an application.
type ApplicationFinishData struct {
	ID          ids.App      `json:"id"`
	FinishedAt  time.Time    `json:"finished_at"`
	Diagnostics string       `json:"diagnostics"`
	FinalStatus status.Final `json:"final_status"`
	State       status.App   `json:"state"`
	FinalQueue  string       `json:"final_queue"` // it differs from the first if it was moved
}

// NewApplicationFinishData returns a record with the fields that YARN's has.
func NewApplicationFinishData(id ids.App, finished time.Time, diagnostics string, final status.Final, state status.App) *ApplicationFinishData {
	return &ApplicationFinishData{ID: id, FinishedAt: finished, Diagnostics: diagnostics, FinalStatus: final, State: state}
}

func applicationFinish(p *weftv1.ApplicationFinishData) (*ApplicationFinishData, error) {
	id, err := ids.ParseApp(p.GetId())
	d := NewApplicationFinishData(id, rpc.Time(p.GetFinishedAt()), p.GetDiagnostics(),
		status.Final(p.GetFinalStatus().String()), status.App(p.GetState().String()))
	d.FinalQueue = p.GetFinalQueue()
	return d, err
}

func (d *ApplicationFinishData) String() string {
	return ApplicationHistoryData{ID: d.ID, Finish: d}.String()
}

// ApplicationHistoryData is an application's two records together. Either may be nil.
type ApplicationHistoryData struct {
	ID     ids.App
	Start  *ApplicationStartData
	Finish *ApplicationFinishData
}

// NewApplicationHistoryData merges the records of one application. Either may be nil.
func NewApplicationHistoryData(start *ApplicationStartData, finish *ApplicationFinishData) ApplicationHistoryData {
	d := ApplicationHistoryData{Start: start, Finish: finish}
	if start != nil {
		d.ID = start.ID
	} else if finish != nil {
		d.ID = finish.ID
	}
	return d
}

func (d ApplicationHistoryData) String() string {
	var start, finish string
	if s := d.Start; s != nil {
		start = fmt.Sprintf("%q started by %q in %s", s.Name, s.User, s.Queue)
	}
	if f := d.Finish; f != nil {
		finish = outcome(f.FinalStatus) + because(f.Diagnostics)
	}
	return sentence(d.ID, start, finish)
}

// Queue returns the last queue that its records name.
func (d ApplicationHistoryData) Queue() string {
	switch {
	case d.Finish != nil && d.Finish.FinalQueue != "":
		return d.Finish.FinalQueue
	case d.Start != nil:
		return d.Start.Queue
	}
	return ""
}

// MarshalJSON writes the fields of both records side by side. With no finish, final_status is UNDEFINED.
func (d ApplicationHistoryData) MarshalJSON() ([]byte, error) {
	flat := struct {
		ID ids.App `json:"id"`
		*ApplicationStartData
		*ApplicationFinishData
		FinalStatus status.Final `json:"final_status"`
	}{d.ID, d.Start, d.Finish, status.Undefined}
	if d.Finish != nil {
		flat.FinalStatus = d.Finish.FinalStatus
	}
	return json.Marshal(flat)
}

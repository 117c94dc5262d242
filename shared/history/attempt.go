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

// ApplicationAttemptStartData is written when an attempt's master is placed, or just before the finish
// if it never was. Host and MasterContainer are zero for such a master, and for an unmanaged one.
type ApplicationAttemptStartData struct {
	ID              ids.Attempt   `json:"id"`
	Host            ids.Node      `json:"host"`
	MasterContainer ids.Container `json:"master_container_id,omitzero"`
	StartedAt       time.Time     `json:"started_at"`
}

// NewApplicationAttemptStartData returns a record.
func NewApplicationAttemptStartData(id ids.Attempt, host ids.Node, master ids.Container, started time.Time) *ApplicationAttemptStartData {
	return &ApplicationAttemptStartData{ID: id, Host: host, MasterContainer: master, StartedAt: started}
}

func attemptStart(p *weftv1.ApplicationAttemptStartData) (*ApplicationAttemptStartData, error) {
	id, err := ids.ParseAttempt(p.GetId())
	var master ids.Container
	if err == nil && p.GetMasterContainerId() != "" {
		master, err = ids.ParseContainer(p.GetMasterContainerId())
	}
	return NewApplicationAttemptStartData(id, ids.Node(p.GetHost()), master, rpc.Time(p.GetStartedAt())), err
}

func (d *ApplicationAttemptStartData) String() string {
	return ApplicationAttemptHistoryData{ID: d.ID, Start: d}.String()
}

// ApplicationAttemptFinishData is written when an attempt ends.
type ApplicationAttemptFinishData struct {
	ID          ids.Attempt    `json:"id"`
	FinishedAt  time.Time      `json:"finished_at"`
	Diagnostics string         `json:"diagnostics"`
	FinalStatus status.Final   `json:"final_status"`
	State       status.Attempt `json:"state"`
	TrackingURL string         `json:"tracking_url"`
	RPCPort     int32          `json:"rpc_port"`
}

// NewApplicationAttemptFinishData returns a record with no tracking link or port.
func NewApplicationAttemptFinishData(
	id ids.Attempt, finished time.Time, diagnostics string, final status.Final, state status.Attempt,
) *ApplicationAttemptFinishData {
	return &ApplicationAttemptFinishData{ID: id, FinishedAt: finished, Diagnostics: diagnostics, FinalStatus: final, State: state}
}

func attemptFinish(p *weftv1.ApplicationAttemptFinishData) (*ApplicationAttemptFinishData, error) {
	id, err := ids.ParseAttempt(p.GetId())
	d := NewApplicationAttemptFinishData(id, rpc.Time(p.GetFinishedAt()), p.GetDiagnostics(),
		status.Final(p.GetFinalStatus().String()), status.Attempt(p.GetState().String()))
	d.TrackingURL, d.RPCPort = p.GetTrackingUrl(), p.GetRpcPort()
	return d, err
}

func (d *ApplicationAttemptFinishData) String() string {
	return ApplicationAttemptHistoryData{ID: d.ID, Finish: d}.String()
}

// ApplicationAttemptHistoryData is an attempt's two records together. Either may be nil.
type ApplicationAttemptHistoryData struct {
	ID     ids.Attempt
	Start  *ApplicationAttemptStartData
	Finish *ApplicationAttemptFinishData
}

// NewApplicationAttemptHistoryData merges the records of one attempt. Either may be nil.
func NewApplicationAttemptHistoryData(start *ApplicationAttemptStartData, finish *ApplicationAttemptFinishData) ApplicationAttemptHistoryData {
	d := ApplicationAttemptHistoryData{Start: start, Finish: finish}
	if start != nil {
		d.ID = start.ID
	} else if finish != nil {
		d.ID = finish.ID
	}
	return d
}

func (d ApplicationAttemptHistoryData) String() string {
	var start, finish string
	if s := d.Start; s != nil {
		start = "started"
		if s.Host != "" {
			start = fmt.Sprintf("started on %q", s.Host)
		}
	}
	if f := d.Finish; f != nil {
		finish = outcome(f.FinalStatus) + because(f.Diagnostics)
	}
	return sentence(d.ID, start, finish)
}

// MarshalJSON writes the fields of both records side by side.
func (d ApplicationAttemptHistoryData) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		ID ids.Attempt `json:"id"`
		*ApplicationAttemptStartData
		*ApplicationAttemptFinishData
	}{d.ID, d.Start, d.Finish})
}

// Package report owns what a simulation has to say. Scripts depend on its JSON.
package report

import (
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/status"
)

// NotSubmitted is the state of an application whose time has not come.
const NotSubmitted status.App = "NEW"

// Report is the state of a simulation at one time.
type Report struct {
	Time Seconds `json:"time_s"`
	// Utilisation is the dominant share of the cluster in guaranteed use, averaged over the time so far.
	Utilisation float64   `json:"utilisation"`
	Surplus     int64     `json:"surplus"` // containers that a master had no task for
	Locality    Locality  `json:"locality"`
	Apps        []App     `json:"apps"`
	Refusals    []Refusal `json:"refusals"`

	MeanJob *Seconds `json:"mean_job_s"` // from submission to finish, of the applications that finished
	BySize  []Size   `json:"by_size"`

	Course *Course `json:"-"` // nil unless it was asked for
}

// Seconds is a time, counted from the start of the simulation.
type Seconds float64

// App is the state of one application. Its counts are of task containers, and never of masters.
type App struct {
	Name     string     `json:"name"`
	Queue    string     `json:"queue"`
	State    status.App `json:"state"`
	Attempts int32      `json:"attempts"`
	Started  *Seconds   `json:"started_s"` // when its first task started
	Finished *Seconds   `json:"finished_s"`

	Running   int64 `json:"running"`
	Granted   int64 `json:"granted"`
	Succeeded int64 `json:"succeeded"`
	Preempted int64 `json:"preempted"`
	Lost      int64 `json:"lost"` // with a node or an attempt, or evicted

	Successors int64 `json:"successors"` // those of the granted that their nodes started in the room of another
	Backfilled int64 `json:"backfilled"` // and those that went ahead of an earlier ask, since they would end in time
	TimedOut   int64 `json:"timed_out"`

	Reason   string   `json:"reason"` // why it waits, or why it failed or was killed
	Locality Locality `json:"locality"`

	Submitted Seconds `json:"submitted_s"` // when it was, or is to be
}

// Locality counts the containers of asks that named hosts, by how near to those they were placed.
type Locality struct {
	Node int64 `json:"node"`
	Rack int64 `json:"rack"`
	Any  int64 `json:"any"`
}

// Count adds one container.
func (l *Locality) Count(got weftv1.Locality_Value) {
	switch got {
	case weftv1.Locality_NODE:
		l.Node++
	case weftv1.Locality_RACK:
		l.Rack++
	case weftv1.Locality_ANY:
		l.Any++
	case weftv1.Locality_NONE:
	}
}

// Refusal is the first time that the cluster refused the event, node or resize on one line of the scenario.
type Refusal struct {
	Time   Seconds `json:"time_s"`
	Line   int     `json:"line"`
	Reason string  `json:"reason"`
}

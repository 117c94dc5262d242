package jobs

import (
	"slices"
	"strings"

	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
)

// State is a job's state, in Slurm's words.
type State string

// The states that a job can have on Weft.
const (
	Pending     State = "PENDING"
	Running     State = "RUNNING"
	Completed   State = "COMPLETED"
	Cancelled   State = "CANCELLED"
	Failed      State = "FAILED"
	Timeout     State = "TIMEOUT"
	NodeFail    State = "NODE_FAIL"
	Preempted   State = "PREEMPTED"
	OutOfMemory State = "OUT_OF_MEMORY"
	Requeued    State = "REQUEUED"
)

// codes has the short form of each of Slurm's states. Those that no job has here may still be asked for.
var codes = map[State]string{
	Pending: "PD", Running: "R", Completed: "CD", Cancelled: "CA", Failed: "F", Timeout: "TO", NodeFail: "NF", Preempted: "PR",
	OutOfMemory: "OOM", Requeued: "RQ",
	"SUSPENDED": "S", "BOOT_FAIL": "BF", "DEADLINE": "DL", "COMPLETING": "CG", "CONFIGURING": "CF", "RESIZING": "RS", "RESV_DEL_HOLD": "RD",
	"REQUEUE_FED": "RF", "REQUEUE_HOLD": "RH", "REVOKED": "RV", "SIGNALING": "SI", "SPECIAL_EXIT": "SE", "STAGE_OUT": "SO", "STOPPED": "ST",
}

// ParseState reads a state or its short form, in any case.
func ParseState(text string) (_ State, ok bool) {
	for state, code := range codes {
		if strings.EqualFold(text, string(state)) || strings.EqualFold(text, code) {
			return state, true
		}
	}
	return "", false
}

// Code returns the short form, such as PD.
func (s State) Code() string { return codes[s] }

// Ended reports whether a job can be in this state only once it has run, or will never run.
func (s State) Ended() bool {
	return s != Pending && s != Running && !slices.Contains([]State{"SUSPENDED", "COMPLETING", "CONFIGURING"}, s)
}

// stateAfter returns the state in which a container's end leaves its job.
func stateAfter(c *history.ContainerOutline) State {
	switch c.ExitStatus {
	case status.ExitSuccess:
		return Completed
	case status.ExitTimeout:
		return Timeout
	case status.ExitMemory:
		return OutOfMemory
	case status.ExitKilled, status.ExitAppEnded:
		return Cancelled
	case status.ExitPreempted, status.ExitEvicted:
		return Preempted
	case status.ExitAborted, status.ExitNodeFault, status.ExitNodesLost:
		return NodeFail
	case status.ExitRequeued:
		return Requeued
	default:
		return Failed
	}
}

// interrupted reports whether a job that ended so may be started again.
func (s State) interrupted() bool { return s == Preempted || s == NodeFail || s == Requeued }

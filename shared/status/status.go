// Package status owns the words and numbers that say where things stand and how they ended.
// They are YARN's, where it has them. Later versions may add more.
package status

// App is the state of an application.
type App string

// The states of an application. The last three are final.
const (
	AppAccepted App = "ACCEPTED"
	AppRunning  App = "RUNNING"
	AppFinished App = "FINISHED"
	AppFailed   App = "FAILED"
	AppKilled   App = "KILLED"
)

// Ended reports whether the state is final.
func (s App) Ended() bool { return s == AppFinished || s == AppFailed || s == AppKilled }

// Attempt is the state of an attempt.
type Attempt string

// The states of an attempt. The last three are final.
const (
	AttemptScheduled Attempt = "SCHEDULED"
	AttemptLaunched  Attempt = "LAUNCHED"
	AttemptRunning   Attempt = "RUNNING"
	AttemptFinishing Attempt = "FINISHING"
	AttemptFinished  Attempt = "FINISHED"
	AttemptFailed    Attempt = "FAILED"
	AttemptKilled    Attempt = "KILLED"
)

// Final is the verdict on an application or an attempt.
type Final string

// The verdicts.
const (
	Undefined Final = "UNDEFINED"
	Succeeded Final = "SUCCEEDED"
	Failed    Final = "FAILED"
	Killed    Final = "KILLED"
	Ended     Final = "ENDED"
)

// Node is the state of a node.
type Node string

// The states of a node.
const (
	NodeRunning  Node = "RUNNING"
	NodeLost     Node = "LOST"
	NodeShutdown Node = "SHUTDOWN"

	// These take no containers, and those that they have go on.
	NodeUnhealthy       Node = "UNHEALTHY"
	NodeDecommissioning Node = "DECOMMISSIONING" // drained, and not yet empty
	NodeDecommissioned  Node = "DECOMMISSIONED"  // drained, and empty
)

// Locality says how near to the hosts of its ask a container was placed.
type Locality string

// The localities. LocalityNone means that the ask named no place.
const (
	LocalityNone Locality = "NONE"
	LocalityNode Locality = "NODE"
	LocalityRack Locality = "RACK"
	LocalityAny  Locality = "ANY"
)

// Refusal is why a change to a container was refused.
type Refusal string

// The refusals.
const (
	RefusedRange       Refusal = "RESOURCE_OUTSIDE_ALLOWED_RANGE"    // the size could never be held, or the change is of no allowed kind
	RefusedContainer   Refusal = "INVALID_CONTAINER_ID"              // it has ended, is stopping, or runs a master
	RefusedVersion     Refusal = "INCORRECT_CONTAINER_VERSION_ERROR" // it has changed since
	RefusedOutstanding Refusal = "UPDATE_OUTSTANDING_ERROR"          // another change waits
)

// Wait is a kind of reason for which something waits.
type Wait string

// The reasons to wait.
const (
	WaitNone        Wait = "NONE"         // it is about to be placed
	WaitNoNodes     Wait = "NO_NODES"     // its partition has no node that takes containers
	WaitTooLarge    Wait = "TOO_LARGE"    // the cluster could not hold it even when empty
	WaitNoRoom      Wait = "NO_ROOM"      // no node that it may use has room now
	WaitReserved    Wait = "RESERVED"     // room is held for it, and is not yet enough
	WaitPreempting  Wait = "PREEMPTING"   // containers are being preempted for it
	WaitQueueMax    Wait = "QUEUE_MAX"    // a queue is at its maximum
	WaitUserMax     Wait = "USER_MAX"     // its user is at the queue's limit for one user
	WaitMastersMax  Wait = "MASTERS_MAX"  // masters are at their limit
	WaitMaxApps     Wait = "MAX_APPS"     // a queue runs as many applications as it may
	WaitNoMaster    Wait = "NO_MASTER"    // the application's next master goes first
	WaitUncommitted Wait = "UNCOMMITTED"  // its master has too many uncommitted updates
	WaitQueued      Wait = "QUEUED"       // it is queued at its node
	WaitLocality    Wait = "LOCALITY"     // there is room, but it waits for its hosts or racks
	WaitJournalFull Wait = "JOURNAL_FULL" // nothing is granted until the journal has room
	WaitMaintenance Wait = "MAINTENANCE"  // it would run into a maintenance window, or its nodes are in one
	WaitBeginTime   Wait = "BEGIN_TIME"   // its application's begin time has not come
	WaitDependency  Wait = "DEPENDENCY"   // it waits for another application, or for tasks of one
	WaitStore       Wait = "STORE"        // the cluster cannot take or give its files or output; only `weft app why` says this
)

// Exit is how a container ended: its process's exit code, 128 plus the signal that killed it,
// or a negative number if the cluster ended it.
type Exit int32

// Exit statuses with a meaning of their own.
const (
	ExitSuccess       Exit = 0
	ExitNotPrepared   Exit = 125  // its folder, files or credentials could not be made ready
	ExitNotExecutable Exit = 126  // its program could not be run
	ExitNotFound      Exit = 127  // its program does not exist
	ExitAborted       Exit = -100 // released, never launched, lost with its node, or drained from it
	ExitNodeFault     Exit = -101 // its node could not start it, whatever it was to run
	ExitPreempted     Exit = -102 // its room was taken back for another queue
	ExitMemory        Exit = -104 // it passed its memory limit
	ExitKilled        Exit = -106 // its application or its task was killed or, for a master, its attempt ended
	ExitAppEnded      Exit = -107 // it was left over when its application ended
	ExitEvicted       Exit = -108 // it was opportunistic, and a guaranteed container needed its room
	ExitTimeout       Exit = -110 // it ran for longer than its timeout
	ExitResults       Exit = -111 // a result is missing, or its results or its standard output could not be kept
	ExitNodesLost     Exit = -112 // one node after another went down while its task ran, so that is not run again
	ExitRequeued      Exit = -113 // it asked to be run again
)

// These are in the diagnostics of a container that lost some of its results, or of a standard output that is data,
// whatever its exit status.
const (
	ResultsNotKept = "its results could not be kept"
	OutputNotKept  = "its standard output could not be kept"
)

// Failed reports whether a container ended with an error of its own, or of its node's. One that was stopped or lost did not.
func (e Exit) Failed() bool {
	return e > 0 || e == ExitNodeFault || e == ExitMemory || e == ExitTimeout || e == ExitResults || e == ExitNodesLost
}

// After is what an application waits for of another.
type After string

// The kinds of dependency.
const (
	AfterSucceeded After = "SUCCEEDED" // it has succeeded; if it ends in any other way, the one that waits fails
	AfterEnded     After = "ENDED"     // it has ended, in any way
	AfterEach      After = "EACH"      // each task waits for the task with its index to succeed, and is skipped if that does not
)

// Package status owns the words and numbers that say where things stand and how they ended.
// They are YARN's. Later versions may add more.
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

// Exit is how a container ended: its process's exit code, 128 plus the signal that killed it,
// or a negative number if the cluster ended it.
type Exit int32

// Exit statuses with a meaning of their own.
const (
	ExitSuccess       Exit = 0
	ExitNotPrepared   Exit = 125  // its folder, files or credentials could not be made ready
	ExitNotExecutable Exit = 126  // its program could not be run
	ExitNotFound      Exit = 127  // its program does not exist
	ExitAborted       Exit = -100 // released, never launched, or lost with its node
	ExitPreempted     Exit = -102 // its room was taken back for another queue
	ExitKilled        Exit = -106 // its application was killed or, for a master, its attempt ended
	ExitAppEnded      Exit = -107 // it was left over when its application ended
	ExitEvicted       Exit = -108 // it was opportunistic, and a guaranteed container needed its room
)

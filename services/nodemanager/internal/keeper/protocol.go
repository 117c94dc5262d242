// Package keeper lets containers outlive their node manager. Each run of a manager starts one keeper: a
// second process of the same program, which is the parent of that run's containers. It confines them,
// copies their output, keeps their timeouts and records how they end. It knows nothing of the cluster.
//
// The next manager connects to the keepers that it finds, and a keeper exits once it has neither a
// manager nor a container. So an old keeper may meet a new manager: see [request] before changing a type.
//
// The keeper's own process is keeper.go, with task.go for how a container starts, exit.go for how it ends, and slot.go for
// what it leaves to its successor. Its streams are in streams.go, exec.go and attach.go.
// The manager's side is [Keepers] and [Task].
//
// One keeper serves all the containers of a run, so a running task costs no extra process. As their parent it gets the
// true exit status from the kernel, and it logs that before it tells anybody, so no process id is trusted after a
// restart.
package keeper

import (
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
)

// Spec is all that a keeper needs to run a container.
type Spec struct {
	Folder   store.Folder
	Start    store.Start // for its record; the keeper adds the group
	Command  proc.Command
	Image    *image.Task // in place of Command
	Limits   confine.Limits
	Denied   []confine.Device // the GPUs that are not its own
	LogLimit int64            // in bytes
	DiskWait time.Duration    // for room for standard output that is data
	Timeout  time.Duration
	Grace    time.Duration // from SIGTERM to SIGKILL
	Attached bool          // its first process waits for a stream

	RequeueFile string // if this is there when it ends, it has asked to be run again

	HoldSlot bool          // a successor may want its slot
	After    ids.Container // the container whose slot it takes, if any
}

// Vacancy is what a keeper holds of the slot of a container that has ended, until a successor takes it or it is released.
type Vacancy struct {
	Open  bool // there is one
	Clean bool // its folder is as the container found it
}

// request goes to a keeper, as a gob, which knows fields by name. Only Start is never sent to a keeper of
// another version. In the rest, and in [notice], fields may be added but not renamed.
type request struct {
	ID     ids.Container
	Start  *Spec
	Resize *confine.Limits
	Stop   bool
	Lost   string // with Stop: why it is lost, if no order stopped it
	Unkept string // with Stop: why the cluster cannot keep its standard output, if that is what stops it

	Release bool // no successor will take its slot

	Push []byte // a StreamPush, in protobuf
}

// notice goes to a manager. The first has Method and Running, and each later one has an end or a frame.
type notice struct {
	Method    string
	Unguarded string // why it cannot deny devices, if it was asked to
	Running   []store.Folder
	ID        ids.Container
	Exit      store.Exit
	Vacancy   Vacancy
	Streams   bool   // it serves them
	Frame     []byte // a StreamFrame, in protobuf
}

// settings are a keeper's one argument, as JSON.
type settings struct {
	Name    string
	Watch   bool            // use no cgroups
	Socket  string          // "" if no later manager will come
	Guarded *confine.Device // one of those that containers will be denied, if any will
}

// The files that a keeper is given.
const (
	managerFD  = 3 // its first connection
	listenerFD = 4 // for later ones, if it has a socket
)

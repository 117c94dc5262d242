// Package check judges a run under faults: it holds what clients were told, what tasks wrote and the
// history against each other, one guarantee at a time.
//
// It does no I/O and reads no clock. Its only time is the order of records, so a slow machine or a
// clock that jumps cannot change a verdict.
package check

import (
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Evidence is all that is known of a run, once its faults are over and its work has had time to end.
type Evidence struct {
	NodeSize, QueueMax resource.Size

	Jobs      []Job
	Pipelines []Pipeline
	Echoes    []Echo
	Refusals  []Refusal
	Diary     []Entry // of every master of the test's own
	Notes     []Note  // of every task, in the order of writing

	Followed  []history.Record // by a subscriber, through the faults
	FollowErr error            // what stopped it early
	History   []history.Record // read afresh at the end
	Mirrored  int              // how many records the auditors have

	Blows         []Blow
	KilledMasters []ids.Container
	Crashes       []string // processes that exited by themselves
	Leftovers     []string // what the idle cluster still holds
}

// Job is a submission that was acknowledged.
type Job struct {
	Name   string // unique in the run
	App    ids.App
	User   ids.User
	Killed bool // its kill was acknowledged, and it would not have ended otherwise
	Waves  int  // of [Wave], if it has the test's own master

	// Earlier submissions of it that got no answer. The withdrawn may have become applications, but only killed ones.
	Withdrawn, Unconfirmed int

	// These are of `weft run`, whose tasks do [BatchWork].
	Tasks   int
	Sweep   bool // they do [SweepWork] instead
	Trickle int  // lines, at five a second
	Size    resource.Size
	Status  int
	Printed []Printed
	Results map[string]Digest // by path
	Named   []int             // the tasks that it complained of
}

// Printed is a run's standard output from one task's first line up to the next's.
type Printed struct {
	Task int // -1 for what came before any
	Digest
}

// Refusal is the answer to a request that must be refused.
type Refusal struct {
	Name string        // of the application that it would have made, if any
	Want apierr.Code   // Invalid for a bad request, and Forbidden for one in another's stead
	Got  *apierr.Error // nil if it was accepted
}

// Blow is a silence past a node's expiry, which is the only fault that may cost it its containers.
type Blow struct {
	Node  ids.Node
	After int // history had at least this many records by then
}

// Note is a line that a task wrote.
type Note struct {
	Container ids.Container
	Task      int      // its index, in a batch
	Node      ids.Node // at its start
	End       bool
	Exit      status.Exit
}

// Entry is something that a master was told. It has one of the fields after the first.
type Entry struct {
	Attempt    ids.Attempt
	Registered *Registration `json:",omitempty"`
	Asked      ids.Ask       `json:",omitempty"` // every ask up to this one is stored
	Heard      *Update       `json:",omitempty"`
	Committed  int           `json:",omitempty"` // a checkpoint that covers this many updates is stored
}

// Registration is what an attempt was given.
type Registration struct {
	Updates int     // that its checkpoint covers
	Unseen  ids.Ask // the first of [Wave]'s ids that had not been used
	Handed  []ids.Container
}

// Update has one of the fields after the first.
type Update struct {
	Ordinal     int           // among the application's updates, from 0
	Granted     *am.Container `json:",omitempty"`
	Completed   *am.Completed `json:",omitempty"`
	Unplaceable ids.Ask       `json:",omitempty"`
}

// TooLarge is an ask of the test's own master that its queue allows, and no node can hold.
var TooLarge = am.Ask{ID: 1 << 30, Count: 1, Resources: resource.Size{Memory: 6 << 10, VCores: resource.Core}}

// Wave returns what the test's own master asks for in its wave n, from 0. Sizes are odd,
// so that any rounding shows, and two share a priority.
func Wave(n int) []am.Ask {
	id, extra := ids.Ask(3*n), resource.Memory(n)
	return []am.Ask{
		{ID: id + 1, Count: 3, Priority: 1, Resources: resource.Size{Memory: 101 + extra, VCores: 333}, Replace: true},
		{ID: id + 2, Count: 2, Priority: 1, Resources: resource.Size{Memory: 257 + extra, VCores: 1001}, Hosts: []ids.Node{"node0", "node1", "node2"}},
		{ID: id + 3, Count: 2, Priority: 7, Resources: resource.Size{Memory: 67 + extra, VCores: 499}},
	}
}

package pipeline

import (
	"slices"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// maxSkipBytes bounds the causes in one answer.
const maxSkipBytes = 128 << 10

// Cursor is how many settled tasks of one upstream batch a master has dealt with. It is in the master's checkpoint.
type Cursor struct {
	Read int    `json:"read,omitempty"`
	Hash uint32 `json:"hash,omitempty"` // of those, so that a table with another order is never taken for the same
	Done bool   `json:"done,omitempty"` // they are all that there are
}

// Query is what a batch's master asks of clientapi.
type Query struct {
	App ids.App

	// For tasks that wait one by one, there is one of each for every batch in the lineages of those dependencies. With none,
	// the master only wants to know where its inputs are.
	Cursors []Cursor
	Due     []bool // the journal has tasks after the cursor, so history soon will
	Limit   int    // of tasks that may run
}

// Answer has decisions or a place, or else says why the batch cannot go on.
type Answer struct {
	Decisions []Decision
	Near      Near
	Failure   string
}

// Near is the node that has the most of some inputs.
type Near struct {
	Node  ids.Node `json:"node,omitempty"`
	Bytes int64    `json:"bytes,omitempty"`
}

// Decision moves one cursor, and may decide a task. A master may take any number of them from the start of an answer.
type Decision struct {
	Source int // the place of the cursor
	Cursor Cursor

	Place, Index int    // of the task; Place is -1 if there is none
	Cause        string `json:",omitempty"` // why it is skipped; empty if it may run
	Near         Near   `json:",omitzero"`
}

// Decide goes through the tasks that have settled after some cursors, until limit tasks of own may run.
//
// A task is decided by what is before the cursors alone: it may run when the last of its upstream tasks is read, and is skipped when
// the first that failed is. So each is decided exactly once, and a master needs no list of those that it has asked for.
func Decide(own List, stages []Stage, cursors []Cursor, limit int) (decisions []Decision, _ error) {
	d := decider{own: own, stages: stages}
	cursors = slices.Clone(cursors)
	for _, stage := range stages {
		d.cursors, cursors = append(d.cursors, cursors[:len(stage)]), cursors[len(stage):]
	}
	source, skipBytes := 0, 0
	for i, stage := range stages {
		for member, t := range stage {
			cursor := &d.cursors[i][member]
			if cursor.Read > t.Settled() || cursor.Hash != t.cursor(cursor.Read).Hash {
				return nil, apierr.New(apierr.Conflict, "", "history no longer has the records of %s that this batch depends on; raise storage.history", t.App)
			}
			told := *cursor
			for *cursor = t.cursor(cursor.Read); cursor.Read < t.Settled() && limit > 0 && skipBytes < maxSkipBytes; {
				place := int(t.settled[cursor.Read].place)
				*cursor = t.cursor(cursor.Read + 1)
				decision, decided := d.decide(i, member, place)
				if !decided {
					continue
				}
				decision.Source, decision.Cursor, told = source, *cursor, *cursor
				decisions, skipBytes = append(decisions, decision), skipBytes+len(decision.Cause)
				if decision.Cause == "" {
					limit--
				}
			}
			if told != *cursor {
				decisions = append(decisions, Decision{Source: source, Cursor: *cursor, Place: -1})
			}
			source++
		}
	}
	return decisions, nil
}

type decider struct {
	own     List
	stages  []Stage
	cursors [][]Cursor // by stage and member
}

// decide follows the reading of one task of a stage.
func (d *decider) decide(stage, member, place int) (_ Decision, decided bool) {
	t := d.stages[stage][member]
	index := t.Index(place)
	mine, found := d.own.Place(index)
	if owner, _ := d.stages[stage].find(index); !found || owner != member {
		return Decision{}, false
	}
	unread := false
	for i, other := range d.stages {
		m, at := other.find(index)
		if i == stage || m < 0 {
			continue
		}
		if task := other[m].at(at); task.order == 0 || int(task.order) > d.cursors[i][m].Read {
			unread = true
		} else if task.cause != nil { // it was skipped for that one
			return Decision{}, false
		}
	}
	if cause := t.tasks[place].cause; cause != nil {
		return Decision{Place: mine, Index: index, Cause: *cause}, true
	}
	return Decision{Place: mine, Index: index}, !unread
}

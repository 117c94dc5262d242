package state

import (
	"iter"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// Queue is one queue of the tree. What its spec means is for package queues to say.
type Queue struct {
	Path     string
	Spec     *weftv1.QueueSpec
	Parent   *Queue
	Children []*Queue
	Draining bool // the configuration no longer has it

	Apps, Admitted int32 // live applications in it and beneath it

	Members map[ids.User]*Member // of a leaf
	Users   int32                // how many of them have live applications

	usages
}

// Queue returns the queue with this full name, or nil.
func (s *State) Queue(path string) *Queue { return s.queuesByPath[path] }

// Leaf reports whether the queue takes applications, and not other queues.
func (q *Queue) Leaf() bool { return len(q.Spec.GetQueues()) == 0 }

// Within reports whether q is other, or is beneath it.
func (q *Queue) Within(other *Queue) bool {
	for q != nil && q != other {
		q = q.Parent
	}
	return q != nil
}

// All yields the queue and all beneath it, each before its children.
func (q *Queue) All() iter.Seq[*Queue] { return func(yield func(*Queue) bool) { q.walk(yield) } }

func (q *Queue) walk(yield func(*Queue) bool) bool {
	return yield(q) && !slices.ContainsFunc(q.Children, func(child *Queue) bool { return !child.walk(yield) })
}

func (s *State) configure(config *weftv1.QueueConfig) {
	for _, q := range s.queuesByPath {
		q.Draining = true
	}
	s.Config, s.Root = config, s.merge(nil, "root", config.GetRoot())
	s.pruneBeneath(s.Root)
}

// pruneBeneath is [State.prune] for a whole tree, in one pass over each list of children.
func (s *State) pruneBeneath(q *Queue) {
	q.Children = slices.DeleteFunc(q.Children, func(child *Queue) bool {
		s.pruneBeneath(child)
		if child.drained() {
			delete(s.queuesByPath, child.Path)
		}
		return child.drained()
	})
}

func (q *Queue) drained() bool { return q.Draining && q.Apps == 0 }

func (s *State) merge(parent *Queue, path string, spec *weftv1.QueueSpec) *Queue {
	q := s.queuesByPath[path]
	if q == nil {
		q = &Queue{Path: path, Parent: parent}
		s.queuesByPath[path] = q
	}
	q.Spec, q.Draining = spec, false
	var children []*Queue
	for _, child := range spec.GetQueues() {
		children = append(children, s.merge(q, path+"."+child.GetName(), child))
	}
	q.Children = slices.Concat(children, slices.DeleteFunc(q.Children, func(old *Queue) bool { return !old.Draining }))
	return q
}

// prune drops a queue that has drained, and any above it that have too.
func (s *State) prune(q *Queue) {
	for ; q.drained(); q = q.Parent {
		delete(s.queuesByPath, q.Path)
		q.Parent.Children = slices.DeleteFunc(q.Parent.Children, func(child *Queue) bool { return child == q })
	}
}

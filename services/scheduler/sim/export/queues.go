package export

import (
	"io"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
)

// tree is the cluster's queues, and those that its history needs besides.
type tree struct {
	config *weftv1.QueueConfig
	byPath map[string]*weftv1.QueueSpec
	notes  notes
}

func newTree(config *weftv1.QueueConfig, notes notes) *tree {
	t := &tree{config, map[string]*weftv1.QueueSpec{}, notes}
	t.index("root", config.GetRoot())
	return t
}

func (t *tree) index(path string, q *weftv1.QueueSpec) {
	t.byPath[path] = q
	for _, child := range q.GetQueues() {
		t.index(path+"."+child.GetName(), child)
	}
}

// leafFor returns the leaf for an application that was in a queue. It puts one that has been removed back,
// unless that would make a parent of a leaf.
func (t *tree) leafFor(was string) string {
	path := was
	for t.byPath[path] == nil {
		path = path[:strings.LastIndexByte(path, '.')] // every path starts with root
	}
	q := t.byPath[path]
	if len(q.GetQueues()) > 0 && path != was {
		t.notes["queues that have been removed, and are put back with no limits of their own"]++
		for name := range strings.SplitSeq(was[len(path)+1:], ".") {
			child := &weftv1.QueueSpec{Name: name}
			q.Queues, path = append(q.Queues, child), path+"."+name
			q, t.byPath[path] = child, child
		}
	}
	for len(q.GetQueues()) > 0 {
		q = q.GetQueues()[0]
		path += "." + q.GetName()
	}
	if path != was {
		t.notes["applications whose queue can be a leaf no more, and which go to the first leaf beneath it or the leaf above"]++
	}
	return path
}

// write leaves out the lists, groups and placement rules. Every application names its queue and was let in,
// and the simulator does not know the groups that users' credentials give them.
func (t *tree) write(w io.Writer) error {
	t.config.Groups, t.config.Placement = nil, nil
	for _, q := range t.byPath {
		q.Submit, q.Admin = nil, nil
	}
	return queuefile.Write(w, t.config)
}

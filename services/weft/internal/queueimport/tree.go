package queueimport

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
)

// idleWeight stands for a share of 0: the queue gets only what others leave.
const idleWeight = 0.001

// queue is a queue as YARN knows it, and what it becomes.
type queue struct {
	name, path  string // YARN's
	line, depth int
	parent      *queue
	children    []*queue

	submit, admin *setting
	closed        bool // it takes no applications, nor does any queue beneath it

	spec     *weftv1.QueueSpec
	weftPath string
}

func (q *queue) leaf() bool { return len(q.children) == 0 }

func (im *importer) newQueue(parent *queue, name string, line int) *queue {
	q := &queue{name: name, path: name, weftPath: name, line: line, parent: parent, spec: &weftv1.QueueSpec{Limits: new(weftv1.Limits)}}
	if parent != nil {
		q.path, q.depth = parent.path+"."+name, parent.depth+1
		parent.children, parent.spec.Queues = append(parent.children, q), append(parent.spec.Queues, q.spec)
	}
	im.queues = append(im.queues, q)
	if len(im.queues)-1 > check.MaxQueues || q.depth > check.MaxQueueDepth || len(q.path) > maxPath {
		im.refuse(&setting{name: "queues", line: line}, "there can be %d at most, %d deep, and %d bytes in a full name", check.MaxQueues, check.MaxQueueDepth, maxPath)
	}
	return q
}

// maxPath bounds the cost of YARN's names, which are shortened only later.
const maxPath = 4096

// nameQueues gives every queue a name that Weft allows. One that is allowed as it is stays.
func (im *importer) nameQueues() {
	for _, parent := range im.queues {
		taken := map[string]bool{}
		for _, q := range parent.children {
			taken[q.name] = true
		}
		serial := 1
		for _, q := range parent.children {
			name := allowed(q.name, check.MaxQueueName)
			if name != q.name {
				for taken[name] {
					serial++
					suffix := fmt.Sprint("_", serial)
					name = allowed(q.name, check.MaxQueueName-len(suffix)) + suffix
				}
				taken[name] = true
				im.approximate(&setting{name: "queue " + q.path, line: q.line}, "it is renamed %s, since a name is up to %d letters, digits, _ and -", name, check.MaxQueueName)
			}
			q.spec.Name, q.weftPath = name, parent.weftPath+"."+name
		}
	}
}

func allowed(name string, length int) string {
	return strings.Map(func(r rune) rune {
		length--
		if length < 0 {
			return -1
		} else if unicode.IsLetter(r) || unicode.IsNumber(r) || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func (im *importer) setWeight(s *setting, q *queue, weight float64) {
	q.spec.Weight = min(max(weight, check.MinWeight), check.MaxWeight)
	if weight <= 0 {
		q.spec.Weight = idleWeight
	}
	if q.spec.GetWeight() != weight {
		im.approximate(s, "a weight cannot be %g, so it is %g", weight, q.spec.GetWeight())
	}
}

func (im *importer) setMaxApps(s *setting, q *queue) {
	if s == nil {
		return
	}
	if n := im.integer(s); n <= 0 {
		q.closed = true
		im.approximate(s, "max_apps cannot be %d, so `submit: []` refuses the applications that YARN would hold; admins can still submit", n)
	} else if n < math.MaxInt32 {
		q.spec.MaxApps = int32(n)
	}
}

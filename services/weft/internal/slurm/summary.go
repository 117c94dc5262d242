package slurm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/resource"
)

// maxTag is the most bytes that a cluster takes in a name or a tag.
const maxTag = 256

// Summary is what every user may know of a job. It travels in the application's name and tags, so a list of applications
// has it for each job, and so has history. There, a text is cut to about 250 bytes.
type Summary struct {
	Name      string
	Partition string // as the user named it; empty for the default
	Account   string
	Comment   string
	Command   string // the full path of the script; empty with --wrap or a script on standard input
	Dir       string // the full path of the folder that it runs in
	Output    string // a pattern, such as slurm-%j.out, that is relative to Dir
	Error     string // by default, errors go to Output

	Nodes       int // at least 1
	Tasks       int // on all nodes together; at least Nodes
	CPUsPerTask int
	WholeCPUs   int              // with --exclusive, all that each node has
	Memory      resource.Memory  // of each node; 0 is the queue's default
	Gres        map[string]int64 // counted resources of each node, such as gpu
	TimeLimit   time.Duration    // 0 is none, or the queue's default
	Begin       time.Time        // it does not start sooner; zero unless that was still to come at its submission
	Requeue     bool             // it may be started again

	Array Array
	// ArrayOmitted says that the job is an array whose list of indexes is too long for a tag. Its batch has them.
	ArrayOmitted bool
}

// IsArray reports whether the job is an array.
func (s *Summary) IsArray() bool { return s.ArrayOmitted || len(s.Array.Ranges) > 0 }

const (
	omitted    = "..."
	gresPrefix = "gres/"
)

// texts returns the fields that have a tag each, with the keys of those.
func (s *Summary) texts() [7]keyedText {
	return [...]keyedText{
		{"partition", &s.Partition},
		{"account", &s.Account},
		{"comment", &s.Comment},
		{"command", &s.Command},
		{"dir", &s.Dir},
		{"output", &s.Output},
		{"error", &s.Error},
	}
}

type keyedText struct {
	key  string
	text *string
}

// Tags returns the tags of the job's application, each KEY=VALUE. An application may have only ten, so the numbers share one.
func (s *Summary) Tags() []string {
	size := fmt.Sprintf("size=nodes:%d,tasks:%d,cpus:%d,mib:%d,seconds:%d", s.Nodes, s.Tasks, s.CPUsPerTask, int64(s.Memory), s.TimeLimit/time.Second)
	if s.WholeCPUs > 0 {
		size += ",whole:" + strconv.Itoa(s.WholeCPUs)
	}
	if !s.Begin.IsZero() {
		size += fmt.Sprint(",begin:", s.Begin.Unix())
	}
	if s.Requeue {
		size += ",requeue:1"
	}
	for _, name := range slices.Sorted(maps.Keys(s.Gres)) {
		size += fmt.Sprintf(",%s%s:%d", gresPrefix, name, s.Gres[name])
	}
	tags := []string{Shorten(size)}
	for _, field := range s.texts() {
		if *field.text != "" {
			tags = append(tags, Shorten(field.key+"="+*field.text))
		}
	}
	if s.IsArray() {
		array := "array=" + s.Array.String()
		if s.ArrayOmitted || len(array) > maxTag {
			array = "array=" + omitted
		}
		tags = append(tags, array)
	}
	return tags
}

// SummaryOf reverses [Summary.Tags]. Anybody may submit any tags, so it passes over what it cannot read.
func SummaryOf(name string, tags []string) Summary {
	s := Summary{Name: name}
	texts := s.texts()
	for _, tag := range tags {
		switch key, value, _ := strings.Cut(tag, "="); key {
		case "size":
			s.readSize(value)
		case "array":
			s.Array, _ = ParseArray(value)
			s.ArrayOmitted = value == omitted
		default:
			for _, field := range texts {
				if field.key == key {
					*field.text = value
				}
			}
		}
	}
	s.Nodes, s.CPUsPerTask = max(s.Nodes, 1), max(s.CPUsPerTask, 1)
	s.Tasks = max(s.Tasks, s.Nodes)
	return s
}

func (s *Summary) readSize(list string) {
	for item := range strings.SplitSeq(list, ",") {
		key, digits, _ := strings.Cut(item, ":")
		n, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			continue
		}
		switch key {
		case "nodes":
			s.Nodes = int(n)
		case "tasks":
			s.Tasks = int(n)
		case "cpus":
			s.CPUsPerTask = int(n)
		case "whole":
			s.WholeCPUs = int(n)
		case "mib":
			s.Memory = resource.Memory(n)
		case "seconds":
			s.TimeLimit = time.Duration(n) * time.Second
		case "begin":
			s.Begin = time.Unix(int64(n), 0)
		case "requeue":
			s.Requeue = n > 0
		}
		if name, ok := strings.CutPrefix(key, gresPrefix); ok {
			if s.Gres == nil {
				s.Gres = map[string]int64{}
			}
			s.Gres[name] = int64(n)
		}
	}
}

// Shorten makes a text fit for a name or a tag, which must be UTF-8.
func Shorten(text string) string {
	text = strings.ToValidUTF8(text, "?")
	if len(text) > maxTag {
		return strings.ToValidUTF8(text[:maxTag], "")
	}
	return text
}

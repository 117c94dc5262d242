package trace

import (
	"encoding/csv"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Model supplies what a SWIM trace lacks, since it has only bytes.
type Model struct {
	Block             resource.Memory // the input of one map
	Shortest, Longest time.Duration   // of tasks
	Users             int             // who take the jobs in turn
	Seed              uint64
}

// DefaultModel has the block size of HDFS.
var DefaultModel = Model{Block: 128 * resource.MiB, Shortest: 10 * time.Second, Longest: 30 * time.Second, Users: 1, Seed: 1}

const (
	bytesPerReduce = 1 << 30
	maxBytes       = 1 << 62
)

// swim reads rows that have a job's name, submit time, gap, and input, shuffle and output bytes, and perhaps an input
// and an output path.
//
// A job has one map for each block of input or part of one, each with an ask of its own for the block's three hosts.
// Jobs with the same input path read the same blocks, and a job with no input has one map that names no host. Reduces
// name no host, and are asked for when the last map has finished. The master runs outside the cluster. Jobs name no
// queue, so only placement rules for the model's users can spread them over queues.
type swim struct {
	*replay
	Model
	disks
	ask *weftv1.Ask
}

func newSWIM(r *replay, m Model) *swim {
	return &swim{r, m, disksOf(r.cluster.Nodes), &weftv1.Ask{Resources: slot()}}
}

func (s *swim) row(line int, row string) error {
	table := csv.NewReader(strings.NewReader(row))
	table.Comma, table.LazyQuotes = '\t', true
	cells, _ := table.Read() // with lazy quotes any line will do
	if len(cells) == 1 {
		cells = strings.Fields(row)
	}
	if len(cells) < 6 {
		return fmt.Errorf("a SWIM row has 6 columns with tabs between (job, submit time, gap, and input, shuffle and output bytes), and this has %d", len(cells))
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	var n numbers
	at := n.time("column 2, the submit time", cells[1], 0, time.Second)
	gap := n.time("column 3, the gap", cells[2], 0, time.Second)
	input, shuffle := n.whole("column 4, the input bytes", cells[3], 0, maxBytes), n.whole("column 5, the shuffle bytes", cells[4], 0, maxBytes)
	n.whole("column 6, the output bytes", cells[5], 0, maxBytes)
	block := int64(s.Block/resource.MiB) << 20
	maps, reduces := (input+block-1)/block, (shuffle+bytesPerReduce-1)/bytesPerReduce
	if maps+reduces > scenario.MaxTasks {
		n.refuse("the job would have %d tasks, and the limit is %d", maps+reduces, scenario.MaxTasks)
	}
	if n.err != nil {
		return n.err
	}
	if i := len(s.apps) - 1; i >= 0 && (at-s.apps[i].At-gap).Abs() > time.Second {
		s.note(line, "jobs that arrive at their submit time, though their gap says otherwise")
	}

	job := strconv.Itoa(len(s.apps))
	data := "job " + job
	if len(cells) > 6 && cells[6] != "" {
		data = "path " + cells[6]
	}
	tasks := []scenario.Tasks{s.tasks(line, max(maps, 1), s.stream("maps "+job), s.stream(data), input > 0)}
	if reduces > 0 {
		tasks = append(tasks, s.tasks(line, reduces, s.stream("reduces "+job), 0, false))
		tasks[1].Last = true
	}
	return s.add(line, scenario.App{
		Name: cells[0], User: ids.User("u" + strconv.Itoa(len(s.apps)%s.Users)), At: at, Request: &weftv1.SubmitRequest{Unmanaged: true}, Tasks: tasks,
	})
}

func (s *swim) tasks(line int, count int64, lengths, blocks stream, reads bool) scenario.Tasks {
	choices := uint64((s.Longest-s.Shortest)/time.Millisecond) + 1
	return scenario.Tasks{Line: line, Ask: s.ask, Count: count, Duration: (s.Shortest + s.Longest) / 2, Each: func(i int64) (time.Duration, []string) {
		random := lengths.at(i)
		length := s.Shortest + time.Duration(random.Uint64()%choices)*time.Millisecond
		if !reads {
			return length, nil
		}
		return length, s.replicas(blocks.at(i))
	}}
}

// stream gives each task random numbers of its own, so that none depends on when, where or whether others ran.
type stream uint64

func (s *swim) stream(name string) stream {
	hash := fnv.New64a()
	fmt.Fprint(hash, s.Seed, " ", name)
	return stream(hash.Sum64())
}

func (s stream) at(i int64) (random rand.PCG) {
	random.Seed(uint64(s), uint64(i)*0x9e3779b97f4a7c15) // an odd multiplier keeps neighbours' seeds far apart
	return random
}

// disks is the nodes that hold blocks, in order of rack.
type disks []disk

type disk struct {
	node               string
	rackStart, rackEnd int
}

func disksOf(nodes []scenario.Node) (d disks) {
	var racks []string
	byRack := map[string][]string{}
	for _, node := range nodes {
		if byRack[node.Rack] == nil {
			racks = append(racks, node.Rack)
		}
		byRack[node.Rack] = append(byRack[node.Rack], string(node.Name))
	}
	for _, rack := range racks {
		start := len(d)
		for _, node := range byRack[rack] {
			d = append(d, disk{node, start, start + len(byRack[rack])})
		}
	}
	return d
}

// replicas places a block as HDFS does: on any node, on one in another rack, and on a neighbour of that.
// Where the racks do not allow it, any other node does.
func (d disks) replicas(random rand.PCG) []string {
	if len(d) < 3 {
		return []string{d[0].node, d[len(d)-1].node}[:len(d)]
	}
	pick := func(from, to int) int { return from + int(random.Uint64()%uint64(to-from)) }
	first := pick(0, len(d))
	skipFrom, skipTo := d[first].rackStart, d[first].rackEnd
	if skipTo-skipFrom == len(d) {
		skipFrom, skipTo = first, first+1
	}
	second := pick(skipTo, len(d)+skipFrom) % len(d)
	from, to := d[second].rackStart, d[second].rackEnd
	if to-from == 1 {
		from, to = 0, len(d)
	}
	third := second
	for third == first || third == second {
		third = pick(from, to)
	}
	return []string{d[first].node, d[second].node, d[third].node}
}

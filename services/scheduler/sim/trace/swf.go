package trace

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
)

// The columns of version 2.2 of the Standard Workload Format that a replay uses.
const (
	swfJob             = 0
	swfSubmit          = 1
	swfRun             = 3
	swfProcessors      = 4
	swfMemory          = 6
	swfAskedProcessors = 7
	swfAskedTime       = 8
	swfAskedMemory     = 9
	swfStatus          = 10
	swfUser            = 11
	swfQueue           = 14
)

var swfColumns = [...]string{
	"column 1, the job number", "column 2, the submit time", "column 3, the wait", "column 4, the run time",
	"column 5, the processors used", "column 6, the CPU time", "column 7, the memory used", "column 8, the processors requested",
	"column 9, the time requested", "column 10, the memory requested", "column 11, the status", "column 12, the user",
	"column 13, the group", "column 14, the program", "column 15, the queue", "column 16, the partition",
	"column 17, the preceding job", "column 18, the think time",
}

// swf makes a gang of each row, with one task for each processor that the job used or, if that is unknown, requested.
// A task has the memory requested for a processor, or else the memory used. The master runs outside the cluster.
type swf struct {
	*replay
	largest int64 // the most memory that a node has, in MiB
}

func newSWF(r *replay) *swf {
	s := &swf{replay: r}
	for _, node := range r.cluster.Nodes {
		s.largest = max(s.largest, node.Capacity.GetMemoryMib())
	}
	return s
}

func (s *swf) row(line int, row string) error {
	cells := strings.Fields(row)
	if strings.HasPrefix(cells[0], ";") {
		return nil
	}
	if len(cells) < len(swfColumns) {
		return fmt.Errorf("an SWF row has %d numbers with spaces between, and this has %d; a comment starts with ;", len(swfColumns), len(cells))
	}
	var n numbers
	var values [len(swfColumns)]float64
	for i, name := range swfColumns {
		values[i] = n.number(name, cells[i], math.Inf(-1), math.Inf(1))
	}
	whole := func(i int, high float64) int64 { return n.whole(swfColumns[i], cells[i], -1, high) }
	// Real logs have run times far below -1, where the end was unknown and the start was taken from it.
	at, run := n.time(swfColumns[swfSubmit], cells[swfSubmit], -1, time.Second), n.time(swfColumns[swfRun], cells[swfRun], math.Inf(-1), time.Second)
	processors, asked := whole(swfProcessors, scenario.MaxTasks), whole(swfAskedProcessors, scenario.MaxTasks)
	if processors < 1 {
		processors = asked
	}
	status, user, queue := whole(swfStatus, math.MaxInt32), whole(swfUser, math.MaxUint32), whole(swfQueue, math.MaxInt32)
	switch {
	case n.err != nil:
	case status >= 2 && status <= 4:
		s.note(line, "rows skipped, since they are parts of a job that another row sums up")
	case at < 0:
		s.note(line, "rows skipped, since their submit time is unknown")
	case run < 0:
		s.note(line, "rows skipped, since their run time is unknown")
	case processors < 1:
		s.note(line, "rows skipped, since their number of processors is unknown or 0")
	default:
		ask := &weftv1.Ask{Resources: s.size(line, values[swfAskedMemory], values[swfMemory]), Gang: processors > 1 && processors <= check.MaxGang}
		ask.TimeoutMs = s.timeout(line, values[swfAskedTime], run)
		if processors > check.MaxGang {
			s.note(line, fmt.Sprintf("jobs run as separate tasks, since a gang has at most %d", check.MaxGang))
		}
		return s.add(line, scenario.App{
			Name: "job" + cells[swfJob], User: ids.User(numbered("u", user)), At: at,
			Request: &weftv1.SubmitRequest{Unmanaged: true, Queue: numbered("q", queue)},
			Tasks:   []scenario.Tasks{{Line: line, Ask: ask, Count: processors, Duration: run}},
		})
	}
	return n.err
}

// timeout turns the seconds that a job requested into its limit in milliseconds, which is 0 for none.
func (s *swf) timeout(line int, requested float64, run time.Duration) int64 {
	switch {
	case requested <= 0 || requested > scenario.Horizon.Seconds():
		return 0
	case run.Seconds() > requested:
		s.note(line, "jobs cut short, since they ran for longer than they requested")
	}
	return int64(math.Ceil(1000 * requested))
}

// size is that of one processor's task. The memory is in KiB.
func (s *swf) size(line int, asked, used float64) *weftv1.Resources {
	if asked <= 0 {
		asked = used
	}
	size := slot()
	if mib := math.Ceil(asked / 1024); mib > float64(s.largest) {
		s.note(line, "jobs given 1 GiB a processor, since no node has the memory that they name")
	} else if mib > 0 {
		size.MemoryMib = int64(mib)
	}
	return size
}

func numbered(prefix string, number int64) string {
	if number < 0 {
		return ""
	}
	return prefix + strconv.FormatInt(number, 10)
}

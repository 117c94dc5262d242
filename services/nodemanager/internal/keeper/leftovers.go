package keeper

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
)

// A shell does not wait for the processes of `> >(gzip >x.gz)`, and yet they have the work's last step. So those that
// are left when a container's first process exits have some time: more while any holds its output, since the others
// are as likely to be helpers that were never meant to end.
const (
	leftoverTimeWithOutput, leftoverTime = 5 * time.Second, time.Second

	// Their time starts again whenever they wait for room for their output, until they have written this much.
	leftoverBytes = 16 << 20

	maxNamed = 10
)

// awaitLeftovers returns when no process is left, or else with the names of those that have had their time, or with why the
// container is to be stopped.
func (t *task) awaitLeftovers(g group) (leftovers string, cause error) {
	began := time.Now()
	before, _ := t.capture.Progress()
	for pause := time.Millisecond; g.Signal(0); pause = min(2*pause, 100*time.Millisecond) {
		if bytes, stalled := t.capture.Progress(); stalled && bytes-before < leftoverBytes {
			began = time.Now()
		}
		allowed := leftoverTimeWithOutput
		select {
		case <-t.capture.Closed():
			allowed = leftoverTime
		default:
		}
		cause = t.await(g, nil, time.After(pause))
		if cause != nil && !errors.Is(cause, errTimeout) {
			return "", cause
		} else if (cause != nil || time.Since(began) > allowed) && g.Signal(0) { // its first process was in time
			return describeProcesses(g.Processes()), nil
		}
	}
	return "", nil
}

func describeProcesses(pids []int) string {
	var named []string
	for _, pid := range pids[:min(len(pids), maxNamed)] {
		named = append(named, fmt.Sprintf("%q (pid %d)", proc.Name(pid), pid))
	}
	switch {
	case len(pids) == 0:
		return "a process"
	case len(pids) > maxNamed:
		named = append(named, fmt.Sprintf("and %d more", len(pids)-maxNamed))
	}
	return strings.Join(named, ", ")
}

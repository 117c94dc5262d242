package keeper

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
)

// Leftovers are the processes that outlive a container's first. They may be doing the last step of its work, since a
// shell does not wait for those of `> >(gzip >x.gz)`. So they get some time: more while any holds its output open,
// since the others are as likely to be helpers that were never meant to end.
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
	before, _ := t.progress()
	for pause := time.Millisecond; g.Signal(0); pause = min(2*pause, 100*time.Millisecond) {
		t.capture.Start()
		if bytes, stalled := t.progress(); stalled && bytes-before < leftoverBytes {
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
		}
		if (cause != nil || time.Since(began) > allowed) && g.Signal(0) { // not a timeout, since its first process was in time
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

package pipelines

import (
	"fmt"
	"testing"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// Sample 1 has failed, 2 is corrected and 4 is new. The second stage still runs sample 3 when all that is rerun.
func TestARerunStandsForItsOwnTasksAndThoseThatItInherits(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	const call, merge = `[ $i != 3 ] || gate slow; echo $(cat in/out)c >out`, `cat in/*/out >out`
	align := l.submit("align", l.batch(4, `[ $i != 1 ]; echo old$i >out`))
	called := l.submit("call", reading(l.batch(4, call), align), afterEach(align))
	l.awaitStates(called, "0 SUCCEEDED, 1 SKIPPED, 2 SUCCEEDED, 3 RUNNING")

	again := l.submit("align", l.rerun(align, `gate again; echo new$i >out`, 1, 2, 4))
	stale := fmt.Sprintf("%s runs task 2 again, so this batch must too, or it would pass on the stale task 2 of %s", again, called)
	l.wantRefused(apierr.Invalid, stale, reading(l.rerun(called, call, 1, 4), again), afterEach(again))
	calledAgain := l.submit("call", reading(l.rerun(called, call, 1, 2, 4), again), afterEach(again))
	merged := l.submit("merge", reading(l.batch(1, merge), calledAgain))
	byHand := l.submit("by hand", reading(l.batch(5, "cat in/out >out"), calledAgain), afterEach(calledAgain))
	l.open("again")
	l.wantOut(calledAgain, "new1c new2c new4c")
	l.wantWait(merged, fmt.Sprintf("it waits for %s (call) to end", called))
	l.open("slow")
	l.wantOut(merged, "old0c new1c new2c old3c new4c")
	l.wantOut(byHand, "old0c new1c new2c old3c new4c")

	dependents, err := l.Dependents(l.ctx, align)
	if err != nil || len(dependents) != 2 || dependents[0].ID != called || dependents[1].ID != again || dependents[1].RerunOf != align {
		t.Errorf("the dependents are %+v, %v", dependents, err)
	}
}

func TestARerunThatLeavesAFailureDoesNotCountAsASuccess(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	first := l.submit("first", l.batch(3, `[ $i = 0 ]`))
	second := l.submit("second", l.rerun(first, "true", 1))
	cause := fmt.Sprintf("task 2 of %s (first) failed with exit status 1", first)
	l.wantEnd(l.submit("whole", l.batch(1, "true"), after(second)), status.Failed, "it can never run: "+cause)
	l.wantEnd(l.submit("each", l.batch(3, "true"), afterEach(second)), status.Failed, "1 of 3 tasks were skipped: "+cause)
	third := l.submit("third", l.rerun(second, "true", 2))
	l.wantOut(l.submit("whole", reading(l.batch(1, "ls in >out"), third)), "0 1 2")
}

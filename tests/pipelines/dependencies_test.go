package pipelines

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestAStageWaitsWithNoRoomAndSaysForWhat(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	first := l.submit("first", l.batch(1, "gate go"))
	second := l.submit("second", l.batch(2, "echo $i >out"), after(first))
	unmanaged, err := l.Submit(l.ctx, client.Submission{Unmanaged: true, After: []client.Dependency{afterAny(second)}})
	expect.NoError(t, err)

	l.wantWait(second, fmt.Sprintf("it waits for %s (first) to succeed", first))
	l.wantWait(unmanaged, fmt.Sprintf("it waits for %s (second) to end", second))
	app, err := l.App(l.ctx, second)
	expect.NoError(t, err)
	if !slices.Equal(app.WaitsFor, []ids.App{first}) || !slices.Equal(app.Dependencies, []client.Dependency{after(first)}) || !app.StartedAt.IsZero() {
		t.Errorf("it is reported as %+v", app.AppSummary)
	}
	l.open("go")
	l.wantOut(second, "0 1")
	cluster.Eventually(t, "the release of the unmanaged application", func() bool {
		why, err := l.Why(l.ctx, unmanaged)
		return err == nil && len(why.Waits) == 0
	})
	_, data, err := l.Outcomes(l.ctx, second, l.batch(2, ""))
	if err != nil || !slices.Equal(data.Start.Dependencies, app.Dependencies) {
		t.Errorf("history has %+v, %v", data.Start, err)
	}
	if dependents, err := l.Dependents(l.ctx, second); err != nil || len(dependents) != 1 || dependents[0].ID != unmanaged {
		t.Errorf("its dependents are %+v, %v", dependents, err)
	}
}

func TestAFailedSampleStopsOnlyItselfAndWhatNeedsAllSamples(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	align := l.submit("align", l.batch(3, `gate go; [ $i != 1 ] || exit 7; [ $i != 2 ] || gate slow; echo a$i >out`))
	call := l.submit("call", reading(l.batch(3, `echo $(cat in/out)c >out`), align), afterEach(align))
	count := l.submit("count", l.batch(3, "true"), afterEach(call), afterEach(align))
	merge := l.submit("merge", reading(l.batch(1, "true"), call))
	report := l.submit("report", l.batch(1, "true"), after(merge))
	late := l.submit("late", l.batch(1, "true"), afterEach(report))
	salvage := l.submit("salvage", reading(l.batch(1, "ls in >out; cat in/*/out >>out"), call), afterAny(call))
	l.wantWait(call, fmt.Sprintf("it waits for tasks of %s (align) to succeed", align))

	l.open("go")
	cause := fmt.Sprintf("task 1 of %s (align) failed with exit status 7", align)
	if tasks := l.awaitStates(count, "0 SUCCEEDED, 1 SKIPPED, 2 WAITING"); tasks[1].Cause != cause {
		t.Errorf("it was skipped for %q", tasks[1].Cause)
	}
	l.wantWait(count, fmt.Sprintf("tasks of %s (call)", call))
	l.open("slow")
	l.wantEnd(count, status.Failed, "1 of 3 tasks were skipped: "+cause)
	l.awaitStates(call, "0 SUCCEEDED, 1 SKIPPED, 2 SUCCEEDED")
	if app := l.wantEnd(report, status.Failed, "it can never run: "+cause); !app.StartedAt.IsZero() {
		t.Error("it has had a container")
	}
	l.wantEnd(late, status.Failed, "1 of 1 tasks were skipped: "+cause)
	l.wantOut(salvage, "0 2 a0c a2c")
	l.wantEnd(l.submit("too late", l.batch(1, "true"), after(align)), status.Failed, "it can never run: "+cause)
}

func TestWhatWaitsForAKilledStageEnds(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	first := l.submit("first", l.batch(2, `[ $i = 0 ] || gate never`))
	each, whole := l.submit("each", l.batch(2, "true"), afterEach(first)), l.submit("whole", l.batch(1, "true"), after(first))
	l.awaitStates(each, "0 SUCCEEDED, 1 WAITING")
	expect.NoError(t, l.Kill(l.ctx, first))
	cause := fmt.Sprintf("%s (first) did not succeed: killed by ", first)
	l.wantEnd(each, status.Failed, "1 of 2 tasks were skipped: "+cause)
	l.wantEnd(whole, status.Failed, "it can never run: "+cause)
}

// The lists are long enough to be uploaded, and each task of the first succeeds only at its second try.
func TestEachTaskGetsTheResultsOfTheLastTryWithItsIndex(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	sheet := func(b *client.Batch) *client.Batch {
		for _, index := range []int{2, 3, 5, 70} {
			b.Tasks = append(b.Tasks, client.Task{Index: &index, Line: strings.Repeat("x", 10<<10)})
		}
		b.Retries, b.MaxRunning = 1, 2
		return b
	}
	first := l.submit("first", sheet(l.batch(0, `echo bad >out; if mkdir "$0/$i"; then exit 1; fi; echo good$i >out`)))
	l.wantOut(l.submit("second", sheet(reading(l.batch(0, `echo $i:$(cat in/out) >out`), first)), afterEach(first)), "2:good2 3:good3 5:good5 70:good70")
}

func TestGangsGiveAndTakeResults(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	gang := func(b *client.Batch) *client.Batch {
		b.Gang = true
		return b
	}
	first := l.submit("first", gang(l.batch(2, "echo g$i >out")))
	second := l.submit("second", reading(l.batch(2, "echo $(cat in/out)e >out"), first), afterEach(first))
	l.wantOut(l.submit("third", gang(reading(l.batch(2, "cat in/$i/out >out"), second))), "g0e g1e")
}

func TestDependenciesThatMakeNoSenseAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	l, other := newLab(t, c), newLab(t, cluster.Shared(t))
	three, theirs := l.submit("three", l.batch(3, "true")), other.submit("theirs", other.batch(1, "true"))
	silent := l.batch(1, "true")
	silent.Launch.Outputs = nil
	noResults := l.submit("silent", silent)
	unmanaged, err := l.Submit(l.ctx, client.Submission{Unmanaged: true})
	expect.NoError(t, err)
	unknown, one := ids.App{Cluster: three.Cluster, Number: 999_999}, func() *client.Batch { return l.batch(1, "true") }

	l.wantRefused(apierr.NotFound, "there is no application "+unknown.String(), one(), after(unknown))
	l.wantRefused(apierr.NotFound, "there is no application "+unknown.String(), l.rerun(unknown, "true", 0))
	l.wantRefused(apierr.Invalid, three.String()+" is named twice", one(), after(three), afterAny(three))
	l.wantRefused(apierr.Invalid, three.String()+" has 3 tasks, and this batch has 1", one(), afterEach(three))
	l.wantRefused(apierr.Invalid, three.String()+" has a task 2 and no task 5", l.rerun(ids.App{}, "true", 0, 1, 5), afterEach(three))
	l.wantRefused(apierr.Invalid, unmanaged.String()+" is not a batch", one(), afterEach(unmanaged))
	l.wantRefused(apierr.Invalid, noResults.String()+" has no outputs", reading(one(), noResults))
	l.wantRefused(apierr.Forbidden, theirs.String()+" belongs to ", reading(one(), theirs))
	l.wantRefused(apierr.Forbidden, theirs.String()+" belongs to ", one(), afterEach(theirs))
	l.wantRefused(apierr.Forbidden, theirs.String()+" belongs to ", l.rerun(theirs, "true", 0))
	homeless := reading(one(), three)
	homeless.Partition = "nowhere"
	l.wantRefused(apierr.NotFound, `partition "nowhere"`, homeless)
	l.wantEnd(l.submit("anybody may wait", one(), after(theirs)), status.Succeeded, "")

	admin := c.Admin()
	reserve := func() string {
		var reply weftv1.ReserveAppReply
		expect.NoError(t, admin.Call("app-reserve", &weftv1.ReserveAppRequest{ReservationId: uuid.NewString()}, &reply))
		return reply.GetApplicationId()
	}
	submit := func(id, upstream string) error {
		return admin.Call("submit", &weftv1.SubmitRequest{ApplicationId: id, Unmanaged: true, Begin: &weftv1.Begin{
			SubmissionId: uuid.NewString(), After: []*weftv1.Dependency{{ApplicationId: upstream, Kind: weftv1.Dependency_ENDED}},
		}}, new(weftv1.SubmitReply))
	}
	hen, egg := reserve(), reserve()
	l.wantRefusal(submit(hen, hen), apierr.Invalid, hen+" would wait for itself, which is a cycle")
	l.wantRefusal(submit(hen, egg), apierr.NotFound, egg+" is reserved, and has not been submitted")
}

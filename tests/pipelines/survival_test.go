package pipelines

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

// There are places for only two of its three stages, and the last is submitted with the highest priority.
func TestAPipelineSurvivesRestartsFromASnapshotAndARestore(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Settings: cluster.SmallJournal, Queues: "queues: [{name: default, max_apps: 3}]\n"})
	l := newLab(t, s.Cluster)
	filler := stage.NewFiller(t, s.Cluster) // which has the third place
	first := l.submit("first", l.batch(3, `gate $i; echo a$i >out`))
	second := l.submit("second", reading(l.batch(3, `echo $(cat in/out)b >out`), first), afterEach(first))
	third, err := l.Submit(l.ctx, client.Submission{Batch: reading(l.batch(1, `cat in/*/out >out`), second), Priority: 5})
	expect.NoError(t, err)
	l.open("2")
	l.awaitStates(second, "0 WAITING, 1 WAITING, 2 SUCCEEDED")

	s.PurgeAll(filler)
	s.Restart(cluster.Services...)
	s.WaitReady()
	l.open("0")
	l.awaitStates(second, "0 SUCCEEDED, 1 WAITING, 2 SUCCEEDED")

	file, _ := cluster.BackUp(t, s.Cluster)
	s.RestoreApart(file)
	l.wantWait(third, second.String())
	l.open("1")
	l.wantOut(third, "a0b a1b a2b")
	if ran := cluster.HistoryOf(t, s.Cluster, second.String()).Containers; len(ran) != 3 {
		t.Errorf("the 3 tasks of the second stage had the containers %v", ran)
	}
	if dependents, err := l.Dependents(l.ctx, first); err != nil || len(dependents) != 1 {
		t.Errorf("the first stage has the dependents %+v, %v", dependents, err)
	}
}

func TestAnUpstreamThatHasLeftTheStateStillCounts(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Start(t, cluster.Options{Dev: true}))
	good, bad := l.submit("good", l.batch(2, "echo g$i >out")), l.submit("bad", l.batch(2, "[ $i = 0 ]"))
	gate := l.submit("gate", l.batch(1, "gate forgotten"))
	patient := l.submit("patient", reading(l.batch(2, "cat in/out >out"), good), afterEach(good), after(gate))
	l.wantEnd(good, status.Succeeded, "")
	l.wantEnd(bad, status.Failed, "")
	var others errgroup.Group
	others.SetLimit(64)
	for range 1000 {
		others.Go(func() error {
			id, err := l.Submit(l.ctx, client.Submission{Unmanaged: true})
			if err != nil {
				return err
			}
			return l.Kill(l.ctx, id)
		})
	}
	expect.NoError(t, others.Wait())
	if _, err := l.App(l.ctx, bad); err == nil {
		t.Fatal("the state still has it")
	}

	l.open("forgotten")
	l.wantOut(patient, "g0 g1")
	l.wantOut(l.submit("whole", reading(l.batch(1, "cat in/*/out >out"), good), afterAny(bad)), "g0 g1")
	cause := fmt.Sprintf("task 1 of %s (bad) failed with exit status 1", bad)
	l.wantEnd(l.submit("never", l.batch(1, "true"), after(bad)), status.Failed, "it can never run: "+cause)
	l.wantEnd(l.submit("each", l.batch(2, "true"), afterEach(bad)), status.Failed, "1 of 2 tasks were skipped: "+cause)
}

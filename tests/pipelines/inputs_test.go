package pipelines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestInputsArriveWholeOnTheirNodeAndStayUntilTheyAreRead(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	produce := l.batch(1, `gate made; mkdir d; head -c 2000000 /dev/urandom >d/big; cksum <d/big >out; : >d/tool; chmod +x d/tool
TZ=UTC touch -t 200102030405 d/big`)
	produce.Launch.Outputs = []string{"**"}
	first := l.submit("first", produce)
	consume := reading(l.batch(1, `gate read; cksum <in/0/d/big | cmp - in/0/out; [ -x in/0/d/tool ]; TZ=UTC date -r in/0/d/big +%Y%m%d%H%M >out`), first)
	consume.Launch.Outputs = []string{"**"}
	second := l.submit("second", consume)
	l.open("made")
	l.wantEnd(first, status.Succeeded, "")
	_, err := l.RemoveFiles(l.ctx, client.Removal{ID: first.String()})
	l.wantRefusal(err, apierr.Conflict, fmt.Sprintf("%s has not ended, and needs the files of %s", second, first))

	l.open("read")
	l.wantOut(second, "200102030405")
	if made, read := l.tasks(first)[0].Start.Node, l.tasks(second)[0].Start.Node; made != read {
		t.Errorf("they were made on %s, and read on %s", made, read)
	}
	storage, err := l.Storage(l.ctx, "")
	expect.NoError(t, err)
	var held int64
	for _, h := range storage.Holdings {
		held += h.Uploads + h.Results
	}
	if held < 2_000_000 || held > 2_100_000 {
		t.Errorf("the store holds %d bytes, which is not one copy", held)
	}
	_, err = l.RemoveFiles(l.ctx, client.Removal{ID: first.String()})
	expect.NoError(t, err)
	l.wantRefused(apierr.NotFound, "the outcome of "+first.String()+" is no longer kept", reading(l.batch(1, "true"), first))
}

func TestNoInputReplacesAnother(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Shared(t))
	both := l.submit("both", reading(l.batch(1, "true"), l.submit("a", l.batch(1, "true")), l.submit("b", l.batch(1, "true"))))
	l.wantEnd(both, status.Failed, "1 of 1 tasks failed")
	if why := l.tasks(both)[0].End.Diagnostics; !strings.Contains(why, `"out" is there already`) {
		t.Errorf("it failed with %q", why)
	}
}

// The first reader finds the copy that its node kept. The second is kept off that node, and so gets the damaged results.
func TestANodeReadsItsOwnCopyAndAnotherNoDamagedOne(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	l := newLab(t, c)
	first := l.submit("first", l.batch(1, "gate made; head -c 2000000 /dev/urandom >out"))
	gate := l.submit("gate", l.batch(1, "gate lost"))
	second := l.submit("second", reading(l.batch(1, "wc -c <in/0/out >out"), first), after(gate))
	l.open("made")
	l.wantEnd(first, status.Succeeded, "")
	blobs, err := c.Core().Stream(l.ctx, cluster.FileStream)
	expect.NoError(t, err)
	expect.NoError(t, blobs.Purge(l.ctx))
	l.open("lost")
	l.wantOut(second, "2000000")

	c.MustRun("node", "drain", string(l.tasks(first)[0].Start.Node))
	third := l.submit("third", reading(l.batch(1, "true"), first))
	l.wantEnd(third, status.Failed, "1 of 1 tasks failed")
	if why := l.tasks(third)[0].End.Diagnostics; !strings.Contains(why, "damaged") {
		t.Errorf("it failed with %q", why)
	}
}

func TestInputsOutlastTheirAge(t *testing.T) {
	t.Parallel()
	l := newLab(t, cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {files_age: 2s}\n"}))
	first, gate := l.submit("first", l.batch(1, "gate made; echo old >out")), l.submit("gate", l.batch(1, "gate expired"))
	second := l.submit("second", reading(l.batch(1, `grep old in/0/out`), first), after(gate))
	l.open("made")
	l.wantEnd(first, status.Succeeded, "")
	younger := l.submit("younger", l.batch(1, "true"))
	cluster.Eventually(t, "the expiry of younger files", func() bool {
		_, err := l.Batch(l.ctx, younger)
		return err != nil
	})
	l.open("expired")
	l.wantEnd(second, status.Succeeded, "")
}

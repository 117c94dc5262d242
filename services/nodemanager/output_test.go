package nodemanager

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

func TestOutputDelaysNeitherEndsNorOtherOutput(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	back := c.away("log-put")
	const lines = 600_000
	c.order(shell(1, `awk "BEGIN { for (i = 0; i < $1; i++) print i }"; echo oops >&2`, strconv.Itoa(lines)))
	c.exit(1)
	for n := 2; n <= 20; n++ {
		c.order(shell(n, "echo small"))
		c.exit(n)
	}
	if _, err := os.Stat(c.folder(1)); err != nil {
		t.Errorf("a folder went before its output was acknowledged: %v", err)
	}
	back()

	var want strings.Builder
	for i := range lines {
		want.WriteString(strconv.Itoa(i) + "\n")
	}
	if stdout, stderr := c.streams(1); stdout != want.String() || stderr != "oops\n" {
		t.Errorf("got %d bytes and %q, want %d bytes and oops", len(stdout), stderr, want.Len())
	}
	c.wantStdout(20, "small\n")
	c.awaitNoFolders()
	requests := c.sent("log-put")
	last := slices.IndexFunc(requests, func(r proto.Message) bool {
		return slices.ContainsFunc(chunks([]proto.Message{r}), func(chunk *weftv1.LogChunk) bool {
			return chunk.GetContainerId() == containerID(20).String()
		})
	})
	if shared := len(chunks(requests[last : last+1])); shared < 19 || len(requests)-last < 4 {
		t.Errorf("the small outputs went in request %d of %d, which had %d chunks", last+1, len(requests), shared)
	}
}

func TestRefusedOutputHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	back := c.away("log-put")
	for n := 1; n <= 5; n++ {
		c.order(shell(n, "echo hi"))
		c.exit(n)
	}
	c.refuse(3, apierr.New(apierr.Forbidden, "", "its application is forgotten"))
	back()
	for _, n := range []int{1, 2, 4, 5} {
		c.wantStdout(n, "hi\n")
	}
	c.awaitNoFolders()
}

func TestTruncatedOutputStillAddsUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	c.order(shell(1, `trap 'true > "$WEFT_CONTAINER_DIR/../stdout"; exit' TERM; echo $$; sleep 600 & wait`))
	pid := c.pid(1)
	c.order(stop(1))
	c.wantStdout(1, strconv.Itoa(pid)+"\n")
}

func TestOpeningAStreamByNameErasesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	c.order(shell(1, `echo one; echo 2 > /dev/stdout; echo three; echo four >&2; echo 5 > /dev/stderr`))
	if stdout, stderr := c.streams(1); stdout != "one\n2\nthree\n" || stderr != "four\n5\n" {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestAFullDiskDropsOutputAndSaysSo(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	c := newCluster(t)
	c.startManager()
	c.order(shell(1, `ln -s /dev/full ../stdout && head -c 1000000 /dev/zero && echo done >&2`))
	c.wantExit(1, 0, "1000000 bytes of its output were dropped")
	c.wantExit(1, 0, "no space left")
	c.wantGap(1, "", 1000000)
	if got := c.exit(1).GetOutputBytes(); got != 1000005 {
		t.Errorf("it is said to have written %d bytes", got)
	}
}

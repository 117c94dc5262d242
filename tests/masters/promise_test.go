package masters

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// Each attempt is killed while a few tasks end, so the kill may fall before, inside or after an ask, a poll or a commit.
func TestAMasterThatIsKilledAtAnyInstantLosesAndRepeatsNothing(t *testing.T) {
	cluster.Slow(t, "each attempt waits longer than the last to start")
	t.Parallel()
	const perWave, perAttempt, kills = 8, 4, 3
	for _, link := range []string{"sound", "lossy"} {
		t.Run(link, func(t *testing.T) {
			t.Parallel()
			s := stage.New(t, cluster.Options{Dev: true})
			url := s.URL
			if link == "lossy" {
				url = startLossyLink(t, s.URL, 1).url
			}
			task := s.Script(fmt.Sprintf(`n=$(( (WEFT_ASK_ID - 1) * %d + WEFT_ASK_INDEX )); echo $$ >> "$0/$WEFT_ASK_ID-$WEFT_ASK_INDEX.runs"
				until [ -e "$0/gate-$((n / %d + 1))" ]; do sleep 0.02; done; exit $n`, perWave, perAttempt))
			master := slices.Concat([]string{"env", "NATS_URL=" + url}, stage.TestMaster(t), []string{s.Folder, strconv.Itoa(perWave)}, task)
			app := s.Submit(client.Submission{MaxAttempts: kills + 1}, s.Script(`echo $$ >> "$0/master.runs"; exec "$@"`, master...)...)

			for attempt := 1; attempt <= kills+1; attempt++ {
				testfile.Await(t, s.Folder, fmt.Sprint("attempt-", attempt))
				testfile.Put(t, s.Folder, fmt.Sprint("gate-", attempt), "")
				if attempt <= kills {
					<-time.After(rand.N(100 * time.Millisecond)) // any instant will do
					s.Must(syscall.Kill(s.AwaitPid("master", attempt), syscall.SIGKILL))
				}
			}

			report := s.Curtain(app, status.AppFinished, status.Succeeded)
			var want []string
			for n := range 2 * perWave {
				name := fmt.Sprintf("%d-%d", 1+n/perWave, n%perWave)
				want = append(want, fmt.Sprint(name, "=", n))
				s.WantRuns(1, name)
			}
			if got := strings.Fields(report.Application.Finish.Diagnostics); !slices.Equal(got, want) {
				t.Errorf("the masters counted %q, want %q", got, want)
			}
		})
	}
}

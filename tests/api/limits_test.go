package api

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// statedRate reads the manual's table of limits, so that neither it nor the code can change alone.
// The other limits are tested beside the services that hold them.
func statedRate(t *testing.T) (rate, burst int) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/reference/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	_, row, _ := strings.Cut(strings.ReplaceAll(string(manual), ",", ""), "\n| Requests a second for one caller at one service |")
	if _, err := fmt.Sscanf(row, "%d after a burst of %d", &rate, &burst); err != nil {
		t.Fatalf("the manual has no limit on requests a second: %v", err)
	}
	return rate, burst
}

func TestTheRateIsLimitedForEachCallerAndTheLibraryWaitsItOut(t *testing.T) {
	cluster.Slow(t, "it floods a cluster until the limit is reached")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	rate, burst := statedRate(t)
	user, master := c.Admin(), c.Unmanaged()
	library, err := client.Open(t.Context(), c.Config)
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()

	// An empty body is the cheapest request, and so the fastest flood.
	var (
		served  atomic.Int64
		refused atomic.Pointer[apierr.Error]
		flood   errgroup.Group
	)
	began := time.Now()
	for range 200 {
		flood.Go(func() error {
			for refused.Load() == nil && time.Since(began) < cluster.Patience {
				err := user.Call("app-show", new(weftv1.ShowAppRequest), new(weftv1.Reply))
				if e, ok := errors.AsType[*apierr.Error](err); !ok {
					return err
				} else if e.Code == apierr.Limit {
					refused.Store(e)
				} else {
					served.Add(1)
				}
			}
			return nil
		})
	}
	if err := flood.Wait(); err != nil {
		t.Fatal(err)
	}
	most := burst + int(time.Since(began).Seconds()*float64(rate)) + 1
	if n := int(served.Load()); n < burst || n > most {
		t.Errorf("%d requests were served, want from %d to %d", n, burst, most)
	}
	if refused.Load() == nil {
		t.Skipf("this machine does not reach %d requests a second", rate)
	}
	if !strings.Contains(refused.Load().Message, strconv.Itoa(rate)) {
		t.Errorf("past the limit of %d, the refusal is %v", rate, refused.Load())
	}

	for range 500 { // far more than there is allowance for
		flood.Go(func() error { _, err := library.Nodes(t.Context()); return err })
	}
	if err := flood.Wait(); err != nil {
		t.Errorf("the library gave %v", err)
	}
	expect.Accepted(t, master.Caller, "register", "{}")
}

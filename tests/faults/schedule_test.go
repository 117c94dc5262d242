package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

type kind string

const (
	kill    kind = "kill"     // SIGKILL, and a new start
	pause   kind = "pause"    // SIGSTOP
	stall   kind = "stall"    // its connections carry nothing
	cut     kind = "cut"      // its connections are closed
	slow    kind = "slow"     // its connections are slow
	jump    kind = "jump"     // its wall clock moves, and stays there
	killAll kind = "kill all" // every NATS server at once
)

// The parts that are not one of [cluster.Services] or [cluster.NATS].
const nodes, masters = "node", "master"

const (
	// In the storm of each round every part has every kind of fault once. In the calm, one node is
	// silent past its expiry, which a storm would keep putting off.
	storm, calm = 100 * time.Second, 35 * time.Second
	round       = storm + calm

	lease      = 3 * time.Second // the default
	nodeExpiry = 25 * time.Second

	// Other faults end well within an expiry, and so must cost no container.
	shortest, longest = lease + time.Second, 7 * time.Second
)

type fault struct {
	at, lasts time.Duration
	part      string
	kind      kind
	pick      int           // says which copy
	amount    time.Duration // of a jump or a delay
}

func (f fault) String() string {
	if f.kind == jump {
		return fmt.Sprint("jump by ", f.amount)
	}
	return fmt.Sprintf("%s for %v", f.kind, f.lasts.Round(100*time.Millisecond))
}

// schedule gives each part its own series of faults, so those of different parts overlap at random.
// It fills whole rounds.
func schedule(seed uint64, length time.Duration) (faults []fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	rounds := int((length + round - 1) / round)
	for i := range rounds {
		silence := []kind{pause, stall, cut}[random.IntN(3)]
		faults = append(faults, fault{at: time.Duration(i)*round + storm, lasts: calm - time.Second, part: nodes, kind: silence, pick: random.IntN(1 << 20)})
	}
	for _, part := range append([]string{cluster.NATS, nodes, masters}, cluster.Services...) {
		kinds := []kind{kill, pause, stall, cut, slow, jump}
		if part == cluster.NATS {
			kinds = append(kinds, killAll)
		}
		slot := storm / time.Duration(len(kinds))
		for i := range rounds * len(kinds) {
			if i%len(kinds) == 0 {
				random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
			}
			f := fault{part: part, kind: kinds[i%len(kinds)], lasts: between(shortest, longest), pick: random.IntN(1 << 20)}
			f.at = time.Duration(i/len(kinds))*round + time.Duration(i%len(kinds))*slot + between(0, slot-longest)
			switch f.kind {
			case jump:
				f.amount = between(-2*time.Hour, 2*time.Hour).Round(time.Second)
			case slow:
				f.amount = between(50*time.Millisecond, 400*time.Millisecond)
			case kill, killAll:
				f.lasts = between(0, shortest) // sometimes it is back before anybody has noticed
			default:
			}
			faults = append(faults, f)
		}
	}
	slices.SortFunc(faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	return faults
}

func TestARoundHasEveryFaultAndASoakHasOver500(t *testing.T) {
	faults, seen := schedule(1, round), map[string]bool{}
	for _, f := range faults {
		seen[f.part+string(f.kind)] = true
	}
	if soak := len(schedule(1, 30*time.Minute)); len(seen) != 8*6+1 || soak < 500 {
		t.Errorf("a round has %d different faults, and a soak has %d in all", len(seen), soak)
	}
	if !reflect.DeepEqual(faults, schedule(1, round)) || reflect.DeepEqual(faults, schedule(2, round)) {
		t.Error("the schedule is not decided by its seed")
	}
}

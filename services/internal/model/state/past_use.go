package state

import (
	"cmp"
	"math"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
)

// Past use is an average of what was held, in which each moment counts half as much a half-life later.
//
// It moves in steps: every average is brought up to date by the first event that comes a period or more after
// the last step. So it needs no event of its own, and an order that depends on it is good until the next step.
//
// Every product below is converted to float64 before it is added to anything. That forbids a fused multiply-add,
// which only some processors have, so all of them get the same bits.
const (
	stepsPerHalfLife = 64
	longestPeriod    = time.Minute

	// rememberedHalfLives is how long a user with no application is kept. Their past use is then under 0.002%.
	rememberedHalfLives = 16
	// negligibleUse is the share below which past use counts as none, so that in the end it breaks no ties.
	negligibleUse = 1e-6
)

type amounts [len(Vector{})]float64

// pastUse is the past of one [Usage].
type pastUse struct {
	average amounts       // at the last step
	recent  amounts       // what has been held since, times seconds
	covered time.Duration // how much time that is for
}

// HalfLife returns how fast past use fades among the queue's users or children, or 0 if it does not count.
func (q *Queue) HalfLife() time.Duration {
	if q == nil { // the parent of root
		return 0
	}
	return Millis(q.Spec.GetHalfLifeMs())
}

func (q *Queue) usersHalfLife() time.Duration {
	if !q.Leaf() {
		return 0
	}
	return q.HalfLife()
}

// PastUse returns the dominant share of a partition that was held on average, as of the last step.
func (u *Usage) PastUse(p *Partition) float64 { return u.past.average.share(&p.Capacity) }

// PastUseAt is [Usage.PastUse] as a step at a later time would make it.
func (s *State) PastUseAt(now time.Duration, u *Usage, p *Partition, halfLife time.Duration) float64 {
	average := s.stepTo(now, halfLife).average(u)
	return average.share(&p.Capacity)
}

func (a *amounts) share(total *Vector) (share float64) {
	for i, amount := range a {
		if amount > 0 && total[i] > 0 {
			share = max(share, amount/float64(total[i]))
		}
	}
	if share < negligibleUse {
		return 0
	}
	return min(share, 1) // the partition may have shrunk
}

// PastUseDue reports whether an event would now cause a step.
func (s *State) PastUseDue() bool {
	return s.PastUsePeriod > 0 && s.Now.Engine-s.PastUseStepped >= s.PastUsePeriod
}

// meter adds what has been held up to a time since the last step. It comes before any change to Used.
func (u *Usage) meter(elapsed time.Duration) {
	if elapsed <= u.past.covered {
		return
	}
	seconds := (elapsed - u.past.covered).Seconds()
	for i, held := range u.Used {
		u.past.recent[i] += float64(float64(held) * seconds)
	}
	u.past.covered = elapsed
}

func (s *State) meterPastUse(app *App, p *Partition) {
	elapsed := s.Now.Engine - s.PastUseStepped
	if app.Queue.HalfLife() > 0 {
		app.Member.usageIn(p).meter(elapsed)
	}
	for q := app.Queue; q != nil; q = q.Parent {
		if q.Parent.HalfLife() > 0 {
			q.usageIn(p).meter(elapsed)
		}
	}
}

// step is the time since the last one, for one half-life. Use can have changed only in its first period.
type step struct {
	first         time.Duration
	kept, keptEnd float64 // what is left of the past after that period, and after the rest
}

func (s *State) stepTo(now, halfLife time.Duration) step {
	if halfLife == 0 {
		return step{}
	}
	elapsed := max(now-s.PastUseStepped, 0)
	first := min(elapsed, s.PastUsePeriod)
	return step{first, halved(first, halfLife), halved(elapsed-first, halfLife)}
}

// average returns a usage's average after the step. The zero step leaves none.
func (st step) average(u *Usage) (average amounts) {
	if st == (step{}) {
		return average
	}
	if st.first == 0 {
		return u.past.average
	}
	metered := *u
	metered.meter(st.first)
	blend := func(old, latest, kept float64) float64 { return float64(old*kept) + float64(latest*(1-kept)) }
	for i := range average {
		average[i] = blend(blend(u.past.average[i], metered.past.recent[i]/st.first.Seconds(), st.kept), float64(u.Used[i]), st.keptEnd)
	}
	return average
}

// halved returns 2 to the power of -elapsed/halfLife. The last bit of math.Exp2 depends on the processor.
func halved(elapsed, halfLife time.Duration) float64 {
	const terms, underflow = 18, 1100
	x, sum := float64(elapsed%halfLife)/float64(halfLife)*math.Ln2, 1.0
	for n := float64(terms); n > 0; n-- { // the series for e to the power of -x
		sum = 1 - float64(sum*x)/n
	}
	return math.Ldexp(sum, -int(min(elapsed/halfLife, underflow)))
}

// stepPastUse brings every average up to date, drops those that no longer count, and forgets users who are long gone.
func (s *State) stepPastUse() {
	take := func(st step, of usages) {
		for _, u := range of {
			u.past = pastUse{average: st.average(u)}
		}
	}
	for q := range s.Root.All() {
		ofChildren, ofUsers := s.stepTo(s.Now.Engine, q.HalfLife()), s.stepTo(s.Now.Engine, q.usersHalfLife())
		for _, child := range q.Children {
			take(ofChildren, child.usages)
		}
		for _, m := range q.Members {
			take(ofUsers, m.usages)
			s.forgetIfGone(q, m)
		}
	}
	s.PastUseStepped = s.Now.Engine
}

// applyQueues settles past use by the old half-lives, and then goes on with the new.
func (s *State) applyQueues(e *journalpb.QueuesApplied) {
	if s.PastUsePeriod > 0 {
		s.stepPastUse()
	}
	s.configure(e.GetConfig())
	s.ConfigVersion++
	s.PastUseStepped, s.PastUsePeriod = s.Now.Engine, 0
	for q := range s.Root.All() {
		if q.HalfLife() > 0 {
			s.PastUsePeriod = min(cmp.Or(s.PastUsePeriod, longestPeriod), q.HalfLife()/stepsPerHalfLife)
		}
	}
	s.stepPastUse()
}

func (of usages) savePastUse() (saved []*journalpb.SavedPastUse) {
	for number, u := range of {
		if past := u.past; past != (pastUse{}) {
			saved = append(saved, &journalpb.SavedPastUse{
				Partition: int32(number), Average: slices.Clone(past.average[:]), Recent: slices.Clone(past.recent[:]), RecentNs: int64(past.covered),
			})
		}
	}
	return saved
}

func (s *State) loadPastUse(of *usages, saved []*journalpb.SavedPastUse) {
	for _, entry := range saved {
		past := &of.usageIn(s.Partitions[entry.GetPartition()]).past
		copy(past.average[:], entry.GetAverage())
		copy(past.recent[:], entry.GetRecent())
		past.covered = time.Duration(entry.GetRecentNs())
	}
}

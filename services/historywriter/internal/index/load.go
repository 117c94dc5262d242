package index

import (
	"cmp"
	"math"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/shared/resource"
)

// Use over time is stored as its changes, so a container touches two rows however long it lives. A row covers one
// bucket of time. Its step is by how much use has risen by the bucket's end, and its part is what that rise adds to
// the bucket itself, in amount times milliseconds.
//
// A container that still runs falls in the last bucket there is. So the steps of all rows add up to nothing, and use
// at any time follows from the rows after it.
const (
	clusterBucket = 10_000 // milliseconds
	appBucket     = 1000
	never         = math.MaxInt64
)

// measures is how many things are held. Their places in [usage.Held] are the numbers of the columns.
const measures = len(usage.Held{})

// whole is what one container or GPU counts as in the tables, so that an average level can be a fraction of one.
const whole = 1000

type change struct {
	step [measures]int64
	part usage.Held // whole numbers
	used usage.Used // by the containers that ended in the bucket; only the cluster's table has it
}

// span is when a container lived, and what it held.
type span struct {
	from, to int64             // in Unix milliseconds
	level    [measures]int64   // on average, if it was resized or outlasted an outage
	rest     [measures]float64 // what that leaves of the finish record's figures, which counts at the end
}

func spanOf(start *weftv1.ContainerStartData, finish *weftv1.ContainerFinishData) (s span) {
	size := resource.FromProto(start.GetResources())
	s.from, s.to = start.GetStartedAt().AsTime().UnixMilli(), never
	s.level = [measures]int64{whole, int64(size.Memory), int64(size.VCores), whole * size.Others[resource.GPU]}
	if finish == nil {
		return s
	}
	s.to = finish.GetFinishedAt().AsTime().UnixMilli()
	if start == nil || s.from > s.to {
		s.from = s.to
	}
	s.setTotal(usage.MiB, 1e3*finish.GetMemoryMibSeconds())
	s.setTotal(usage.Millicores, 1e6*finish.GetVcoreSeconds())
	s.setTotal(usage.GPUs, float64(s.level[usage.GPUs])*float64(s.heldMillis(finish)))
	return s
}

// setTotal spreads an amount times milliseconds evenly over a span that has ended.
func (s *span) setTotal(measure int, held float64) {
	millis := float64(s.to - s.from)
	s.level[measure] = int64(held / max(millis-1, 1)) // rounding may have made the span a millisecond too long
	s.rest[measure] = math.Round(held) - float64(s.level[measure])*millis
}

// heldMillis leaves out the time without a scheduler, except for a record of the first release, which does not say.
func (s *span) heldMillis(finish *weftv1.ContainerFinishData) int64 {
	return cmp.Or(finish.GetHeldMs(), s.to-s.from)
}

// usedBy returns what a container that has ended has used.
func usedBy(finish *weftv1.ContainerFinishData, s *span) usage.Used {
	return usage.Measurement{
		PeakBytes: finish.GetPeakMemoryBytes(), CPUMillis: finish.GetCpuMs(), HeldMillis: s.heldMillis(finish),
		MiBSeconds: finish.GetMemoryMibSeconds(), VCoreSeconds: finish.GetVcoreSeconds(),
	}.Used()
}

// spread adds a span n times to the changes that at gives for buckets of that width.
func (s *span) spread(n, width int64, at func(bucket int64) *change) {
	edge := func(when, sign int64) *change {
		bucket, left := int64(never), int64(0)
		if when != never {
			bucket, left = when/width, width-when%width
		}
		c := at(bucket)
		for m, level := range s.level {
			c.step[m] += sign * level
			c.part[m] += float64(sign*level) * float64(left)
		}
		return c
	}
	edge(s.from, n)
	last := edge(s.to, -n)
	for m, rest := range s.rest {
		last.part[m] += float64(n) * rest
	}
}

// addTo adds a span n times to the cluster's load, for each queue that moves took it to. It returns its owner at the end.
func (s *span) addTo(load map[loadKey]*change, n int64, owner usage.Key, moves []*weftv1.QueueMove) usage.Key {
	at := func(bucket int64) *change { return entry(load, loadKey{bucket, owner}) }
	after := *s
	for _, move := range moves {
		before := span{from: after.from, to: min(max(move.GetMovedAt().AsTime().UnixMilli(), after.from), s.to), level: s.level}
		before.spread(n, clusterBucket, at)
		after.from, owner.Queue = before.to, move.GetQueue()
	}
	after.spread(n, clusterBucket, at)
	return owner
}

// add adds what another change holds, whose step lasts for some milliseconds beyond its own bucket.
func (c *change) add(other *change, later float64) {
	for m, step := range other.step {
		c.step[m] += step
		c.part[m] += other.part[m] + float64(step)*later
	}
}

func (c *change) row(key ...any) []any {
	for _, step := range c.step {
		key = append(key, step)
	}
	for _, part := range c.part {
		key = append(key, part)
	}
	return key
}

// The statements that add a change to a row of each table, and that remove the row if nothing is left of it.
const (
	addLoad = `INSERT INTO load VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)` + addChange + `,
		used0 = used0 + excluded.used0, used1 = used1 + excluded.used1, used2 = used2 + excluded.used2, used3 = used3 + excluded.used3`
	pruneLoad = `DELETE FROM load WHERE bucket = ? AND user = ? AND queue = ? AND user_group = ? AND (used0, used1, used2, used3) = (0, 0, 0, 0)` + noChange

	addAppLoad   = `INSERT INTO app_load VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)` + addChange
	pruneAppLoad = `DELETE FROM app_load WHERE cluster = ? AND app = ? AND bucket = ?` + noChange

	addChange = ` ON CONFLICT DO UPDATE SET
		step0 = step0 + excluded.step0, step1 = step1 + excluded.step1, step2 = step2 + excluded.step2, step3 = step3 + excluded.step3,
		part0 = part0 + excluded.part0, part1 = part1 + excluded.part1, part2 = part2 + excluded.part2, part3 = part3 + excluded.part3`
	noChange = ` AND (step0, step1, step2, step3, part0, part1, part2, part3) = (0, 0, 0, 0, 0, 0, 0, 0)`
)

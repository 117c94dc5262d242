package sim

import (
	"cmp"
	"slices"
	"time"
)

// job is a rigid parallel job, as the literature on backfilling has them. Jobs are in order of arrival.
type job struct {
	at, run, limit time.Duration
	width          int
}

// machine is what the reference schedulers work on: so many equal processors.
type machine struct {
	jobs             []job
	now              time.Duration
	free             int
	waiting, running []int
	starts           []time.Duration
}

// simulate returns when each job starts, if policy is called after each arrival and each end.
func simulate(jobs []job, processors int, policy func(*machine)) []time.Duration {
	m := &machine{jobs: jobs, free: processors, starts: make([]time.Duration, len(jobs))}
	end := func(i int) time.Duration { return m.starts[i] + jobs[i].run }
	for next := 0; next < len(jobs) || len(m.running) > 0; policy(m) {
		m.now = 1 << 62
		if next < len(jobs) {
			m.now = jobs[next].at
		}
		for _, i := range m.running {
			m.now = min(m.now, end(i))
		}
		m.running = slices.DeleteFunc(m.running, func(i int) bool {
			if end(i) == m.now {
				m.free += jobs[i].width
			}
			return end(i) == m.now
		})
		for ; next < len(jobs) && jobs[next].at == m.now; next++ {
			m.waiting = append(m.waiting, next)
		}
	}
	return m.starts
}

func (m *machine) start(i int) {
	m.starts[i], m.free, m.running = m.now, m.free-m.jobs[i].width, append(m.running, i)
}

// fcfs starts jobs in order, and stops at the first that does not fit.
func fcfs(m *machine) {
	for ; len(m.waiting) > 0 && m.jobs[m.waiting[0]].width <= m.free; m.waiting = m.waiting[1:] {
		m.start(m.waiting[0])
	}
}

// easy then starts later jobs, in order, that end before the first can start or use only processors that it will not need.
func easy(m *machine) {
	fcfs(m)
	if len(m.waiting) == 0 {
		return
	}
	latest := func(i int) time.Duration { return m.starts[i] + m.jobs[i].limit }
	shadow, extra := m.now, m.free-m.jobs[m.waiting[0]].width
	for _, i := range slices.SortedFunc(slices.Values(m.running), func(a, b int) int { return cmp.Compare(latest(a), latest(b)) }) {
		if extra < 0 || latest(i) == shadow {
			shadow, extra = latest(i), extra+m.jobs[i].width
		}
	}
	left := m.waiting[:1]
	for _, i := range m.waiting[1:] {
		j := m.jobs[i]
		inTime := m.now+j.limit <= shadow
		if j.width > m.free || !inTime && j.width > extra {
			left = append(left, i)
			continue
		}
		m.start(i)
		if !inTime {
			extra -= j.width
		}
	}
	m.waiting = left
}

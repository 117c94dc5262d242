package report

import "github.com/weftrm/weft/shared/status"

// Size sums up the applications that have from MinTasks to MaxTasks tasks.
type Size struct {
	MinTasks int64  `json:"min_tasks"`
	MaxTasks *int64 `json:"max_tasks"` // nil for the largest
	Apps     int    `json:"apps"`
	Sum
}

// Sum is what some applications come to.
type Sum struct {
	Finished int      `json:"finished"`
	MeanJob  *Seconds `json:"mean_job_s"` // from submission to finish, of those that finished
	Locality Locality `json:"locality"`

	total Seconds
}

// Add counts an application in.
func (s *Sum) Add(app *App) {
	s.Locality = Locality{s.Locality.Node + app.Locality.Node, s.Locality.Rack + app.Locality.Rack, s.Locality.Any + app.Locality.Any}
	if app.State == status.AppFinished {
		s.Finished, s.total = s.Finished+1, s.total+*app.Finished-app.Submitted
		s.MeanJob = new(s.total / Seconds(s.Finished))
	}
}

// SumUp sets MeanJob and BySize. Tasks says how many tasks each of the Apps has.
func (r *Report) SumUp(tasks func(app int) int64) {
	var all Sum
	sizes := []Size{{MaxTasks: new(int64(25))}, {MinTasks: 26, MaxTasks: new(int64(100))}, {MinTasks: 101, MaxTasks: new(int64(1000))}, {MinTasks: 1001}}
	for i := range r.Apps {
		size := len(sizes) - 1
		for n := tasks(i); n < sizes[size].MinTasks; {
			size--
		}
		sizes[size].Apps++
		sizes[size].Add(&r.Apps[i])
		all.Add(&r.Apps[i])
	}
	r.MeanJob, r.BySize = all.MeanJob, sizes
}

// NodeShare returns the share that is on a named host, or 0 if there are none.
func (l Locality) NodeShare() float64 { return float64(l.Node) / float64(max(l.Node+l.Rack+l.Any, 1)) }

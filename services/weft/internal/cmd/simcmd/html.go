package simcmd

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/web/pages"
	"github.com/weftrm/weft/shared/status"
)

// simPage is the data of a simulation's page. It has sums in place of the report's lists, which have no bound.
type simPage struct {
	Name        string          `json:"name"`
	Time        report.Seconds  `json:"time_s"`
	Utilisation float64         `json:"utilisation"`
	MeanJob     *report.Seconds `json:"mean_job_s"`
	NodeLocal   *float64        `json:"node_local"` // nil if no ask named a place
	Apps        int             `json:"apps"`
	Finished    int             `json:"finished"`
	Tasks       int64           `json:"tasks"`
	Preempted   int64           `json:"preempted"`
	Course      *report.Course  `json:"course"`
}

func writeSimPage(path, scenarioFile string, r *report.Report) error {
	data := simPage{Name: filepath.Base(scenarioFile), Time: r.Time, Utilisation: r.Utilisation, MeanJob: r.MeanJob, Apps: len(r.Apps), Course: r.Course}
	if r.Locality != (report.Locality{}) {
		data.NodeLocal = new(r.Locality.NodeShare())
	}
	for _, app := range r.Apps {
		data.Tasks += app.Granted
		data.Preempted += app.Preempted
		if app.State == status.AppFinished {
			data.Finished++
		}
	}
	var page bytes.Buffer
	if err := pages.WriteSimulation(&page, data.Name, data); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o666) //nolint:gosec // it is made to be shared, and the umask decides
}

// isOneOf reports whether a file exists, and one of the paths leads to it.
func isOneOf(file string, paths []string) bool {
	info, err := os.Stat(file)
	return err == nil && slices.ContainsFunc(paths, func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(info, other)
	})
}

package journal

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// Target returns an attempt as commands name it. An application is its attempt 0.
func Target(id ids.Attempt) *journalpb.Target {
	return &journalpb.Target{Cluster: id.App.Cluster, App: id.App.Number, Attempt: id.Number}
}

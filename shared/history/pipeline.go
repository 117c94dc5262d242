package history

import (
	"fmt"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Dependency is an application that another waits for.
type Dependency struct {
	App  ids.App      `json:"application_id"`
	Kind status.After `json:"kind"`
}

// Proto returns the dependency as it is sent.
func (d Dependency) Proto() *weftv1.Dependency {
	return &weftv1.Dependency{ApplicationId: d.App.String(), Kind: weftv1.Dependency_Kind(weftv1.Dependency_Kind_value[string(d.Kind)])}
}

// DependenciesFromProto reads dependencies as they are sent.
func DependenciesFromProto(sent []*weftv1.Dependency) (dependencies []Dependency, _ error) {
	for _, p := range sent {
		id, err := ids.ParseApp(p.GetApplicationId())
		if err != nil {
			return nil, err
		}
		dependencies = append(dependencies, Dependency{App: id, Kind: status.After(p.GetKind().String())})
	}
	return dependencies, nil
}

// TaskSkipData is written when a task of a batch will never have a container, since one that it waited for did not succeed.
type TaskSkipData struct {
	App       ids.App   `json:"application_id"`
	Place     int       `json:"place"` // in its batch's list, from 0
	Index     int       `json:"index"`
	Cause     string    `json:"cause"` // which task of which application failed first, and how
	SkippedAt time.Time `json:"skipped_at"`
}

func taskSkip(p *weftv1.TaskSkipData) (*TaskSkipData, error) {
	id, err := ids.ParseApp(p.GetApplicationId())
	return &TaskSkipData{App: id, Place: int(p.GetPlace()), Index: int(p.GetIndex()), Cause: p.GetCause(), SkippedAt: rpc.Time(p.GetSkippedAt())}, err
}

func (d *TaskSkipData) String() string {
	return fmt.Sprintf("%s skipped task %d%s", d.App, d.Index, because(d.Cause))
}

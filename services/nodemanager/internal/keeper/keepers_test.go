package keeper

import (
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/zap/zaptest"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// A manager learns a container's GPUs and outputs from its record, as soon as a keeper lists it.
func TestWhatAKeeperListsHasItsStartOnRecord(t *testing.T) {
	const containers = 100
	options := Options{Dir: t.TempDir()}
	first, _, err := Open(t.Context(), options, zaptest.NewLogger(t))
	must(err)
	folders := make([]store.Folder, containers)
	for i := range folders {
		id := ids.Container{Number: ids.ContainerNumber(i + 1)}
		folders[i] = store.Folder{ID: id, Path: filepath.Join(options.Dir, id.String())}
		must(os.Mkdir(folders[i].Path, 0o700))
	}
	for _, folder := range folders {
		_, err := first.Start(t.Context(), Spec{Folder: folder, Command: proc.Command{Path: "/bin/sleep", Args: []string{"sleep", "600"}}}, nil)
		must(err)
	}
	must(first.Close())

	second := &Keepers{options: options, log: zaptest.NewLogger(t)}
	second.dir, err = os.Open(options.Dir)
	must(err)
	running, err := second.adopt(t.Context())
	must(err)
	recorded := 0
	for _, task := range running {
		if record, _ := task.Folder.Read(); record.Start != nil {
			recorded++
		}
	}
	if recorded != containers {
		t.Errorf("%d of %d have their start on record", recorded, len(running))
	}
	for _, task := range running {
		task.Stop()
		<-task.Ended()
	}
	must(second.Close())
}

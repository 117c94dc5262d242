package keeper

import (
	"encoding/gob"
	"os"
	"reflect"
	"testing"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
)

// The file has these two messages as the first version wrote them. Never write it again: add another.
func TestTheMessagesOfAnOldKeeperKeepTheirMeaning(t *testing.T) {
	file, err := os.Open("testdata/first.gob")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	id := ids.Container{Attempt: ids.Attempt{App: ids.App{Cluster: 1, Number: 2}, Number: 3}, Number: 4}
	in := gob.NewDecoder(file)
	for _, want := range []any{
		&request{ID: id, Resize: &confine.Limits{Memory: 5, Cores: 6, Processes: 7}, Stop: true, Lost: "lost"},
		&notice{
			Method: "method", Running: []store.Folder{{ID: id, Path: "path"}}, ID: id,
			Exit: store.Exit{Status: 8, Diagnostics: "why", Stopped: true, PeakMemory: 9, CPUMillis: 10},
		},
	} {
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		if err := in.Decode(got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}

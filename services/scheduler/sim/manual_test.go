package sim

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

// A queue file is a scenario once it has a node.
func TestTheManualsQueueFilesAndScenariosRun(t *testing.T) {
	for _, page := range []string{"admin/scheduling.md", "reference/simulator.md"} {
		text, err := os.ReadFile("../../../docs/" + page)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1)
		if err != nil || len(blocks) == 0 {
			t.Fatalf("%s has no YAML: %v", page, err)
		}
		for _, block := range blocks {
			file := block[1]
			if !strings.HasPrefix(file, "nodes:") {
				file += "nodes: [{name: n}]\n"
			}
			if r := mustRun(t, load(t, file)); len(r.Refusals) > 0 {
				t.Errorf("%s:\n%shas refusals: %v", page, file, r.Refusals)
			}
		}
	}
}

func TestAnAskAboveAMaximumBlamesNoMastersWhereThereAreNone(t *testing.T) {
	sc, err := scenario.Load(stories + "/gpus-for-some.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Run(sc, Options{Until: new(time.Minute)})
	if err != nil {
		t.Fatal(err)
	}
	if reason := r.Apps[3].Reason; !strings.Contains(reason, "root.guests") || strings.Contains(reason, "masters") {
		t.Errorf("guest waits because %q, want its queue's maximum alone", reason)
	}
}

package queueimport_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/weft/internal/queueimport"
)

// outline gives each queue as name:weight/min, with its children in brackets. A weight of 1 is left out.
func outline(parent *weftv1.QueueSpec) string {
	var all []string
	for _, q := range parent.GetQueues() {
		text := q.GetName()
		if weight := cmp.Or(q.GetWeight(), 1); weight != 1 {
			text += fmt.Sprint(":", weight)
		}
		if share, ok := q.GetLimits().GetMin().GetKind().(*weftv1.Limit_Percent); ok {
			text += fmt.Sprint("/", share.Percent)
		}
		if len(q.GetQueues()) > 0 {
			text += "(" + outline(q) + ")"
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func TestPublicFiles(t *testing.T) {
	shared := os.Getenv("WEFT_SHARED")
	if shared == "" {
		t.Skip("WEFT_SHARED does not name a folder with the public files in data/capacity and data/fair")
	}
	// With no queues, the file must be refused. What it says is looked for in the error, the notes and the queue file.
	for name, want := range map[string]struct{ queues, says string }{
		"capacity/01": {"default:100/100", "node-locality-delay: left out"},
		"capacity/02": {"prod:40/40 dev:60/60(eng:50/50 science:50/50)", "maximum-capactiy: left out"},
		"capacity/03": {"default:10/10 highPriority:70/70 lowPriority:20/20", "unfunded.capacity: left out"},
		"capacity/04": {"gold:50/50 silver:40/40 bronze:0.001/0 default:10/10", "bronze.state: approximate"},
		"capacity/05": {"gpu4:50/50 gpu1:50/50", "nvidia2080:\n        min: 100%"},
		"capacity/06": {"default:50 dev:50", "min: {gpu: 1, memory: 100 GiB, vcores: 20}\n    max: {gpu: 2, memory: 200 GiB, vcores: 40}"},
		"capacity/07": {"default:50/50 production:30/30 development:10/10 maintenance:10/10", "user: hdfs\n    queue: root.development"},
		"capacity/08": {"Applications:100/100(Development:50/50 Quality:50/50) default:0.001/0", "Applications.ordering-policy: left out"},
		"capacity/09": {"", "add up to 20"},
		"fair/01":     {"prod:40 dev:60(eng science)", "queue: root.dev.eng"},
		"fair/02": {"production:3(gobblin algo(lechuan) biz(lechuan quduopai cpc)) " +
			"report:2(data biz(lechuan ac quduopai test executor work cpc surevideo)) develop(adhoc:3(lechuan ac work cpc surevideo))", "rule reject: left out"},
		"fair/03": {"dd_edw bdp_jdmp_bm bdp_jdmp_risk bdp_jdmp_recsys search spark ad", "maxRunningApps of user spark: left out"},
		"fair/04": {"queue1 queue2", "minMaps of root.queue1: left out"},
		"fair/05": {"default users(john joe:3) admins(alice:3 bob)", "reservation of root.admins.alice: left out"},
		"fair/06": {"sls_queue_1:0.25 sls_queue_2:0.25 sls_queue_3:0.5", "maxRunningJobs of user root: left out"},
		"fair/07": {"dmp charm default", "defaultQueueSchedulingPolicy: left out"},
		"fair/08": {"", `"20000" is not in a resource form`},
		"fair/09": {"", "line 1: not well-formed XML"},
	} {
		t.Run(name, func(t *testing.T) {
			files, _ := filepath.Glob(filepath.Join(shared, "data", name+"-*.xml"))
			if len(files) != 1 {
				t.Fatalf("found %q, want one file", files)
			}
			config, notes, err := queueimport.Load(files[0])
			text := ""
			if err == nil {
				text, config = printed(t, config)
			}
			if got := outline(config.GetRoot()); got != want.queues {
				t.Errorf("the queues are %s, want %s (%v)", got, want.queues, err)
			}
			if said := fmt.Sprint(err, notes, text); !strings.Contains(said, want.says) {
				t.Errorf("%s\ndoes not say %s", said, want.says)
			}
		})
	}
}

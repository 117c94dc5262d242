package recovery

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hosts"
)

// First the host with a server and every leader is cut off in the middle of a run, and then a node.
func TestARunOnSeveralMachinesOutlastsTheLossOfOne(t *testing.T) {
	t.Parallel()
	site := hosts.Deploy(t, "timeouts: {node_expiry: 6s}")
	const weft = "weft --config ann.yaml "
	site.Operator.Copy("cluster/ca.pem", site.Laptop, "ca.pem")
	cluster.Eventually(t, "the pages", func() bool { return site.Laptop.Run("weft health --ca ca.pem https://weft.example:8088/").Status == 0 })

	// A task ends once its own node has the file with its number.
	const task = `until [ -e /var/lib/may-end/{#} ]; do sleep 0.1; done; echo "{#} $(uname -n)"; tr a-z A-Z <in >out`
	mayEnd := func(tasks string) {
		for _, node := range site.Nodes {
			node.MustRun("mkdir -p /var/lib/may-end; cd /var/lib/may-end; touch " + tasks)
		}
	}
	run := site.Laptop.Command("echo from the laptop >in; " + weft + "run -n 6 --memory 64M --vcores 0.1 --file in --output out --output-dir got -- sh -c '" + task + "' >printed 2>said")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	awaitPrinted := func(lines int) {
		cluster.Eventually(t, fmt.Sprint(lines, " tasks to be printed"), func() bool { return strings.Count(site.Laptop.Run("cat printed").Stdout, "\n") >= lines })
	}
	mayEnd("0")
	awaitPrinted(1)

	site.Services[0].Cut()
	mayEnd("1")
	awaitPrinted(2)

	site.Services[0].Mend()
	site.Nodes[1].Cut()
	mayEnd("2 3 4 5")
	err := run.Wait()
	if said := site.Laptop.MustRun("cat said"); err != nil || !strings.Contains(said, "6 of 6 tasks succeeded") {
		t.Fatalf("%v: %s", err, said)
	}
	printed := strings.Split(strings.TrimSpace(site.Laptop.MustRun("sort printed")), "\n")
	if len(printed) != 6 || !slices.Equal(printed[2:], []string{"2 c", "3 c", "4 c", "5 c"}) {
		t.Errorf("it printed %q", printed)
	}
	if got := site.Laptop.MustRun("cat got/{0..5}/out"); got != strings.Repeat("FROM THE LAPTOP\n", 6) {
		t.Errorf("its results are %q", got)
	}
	if history := site.Laptop.MustRun(weft + "history show 1 --json"); !strings.Contains(history, "node d is LOST") {
		t.Errorf("no task was lost with d: %s", history)
	}

	site.Nodes[1].Mend()
	cluster.Eventually(t, "d to join again", func() bool { return strings.Count(site.Nodes[1].Log("weft-nodemanager"), " registered {") > 1 })
	for _, port := range []int{4280, 4281} {
		cluster.Eventually(t, "n0 to be ready", func() bool {
			return site.Services[0].Run(fmt.Sprintf("weft health http://127.0.0.1:%d/readyz", port)).Status == 0
		})
	}
	if got := site.Laptop.MustRun(weft + `run -n 2 --gang --memory 64M --vcores 0.1 -- sh -c 'getent hosts $(echo $WEFT_GANG_HOSTS | tr , " ") >&2 && uname -n' | sort`); got != "c\nd\n" {
		t.Errorf("a gang ran on %q", got)
	}
}

func TestTheManualsStepsWorkOnOneMachineWithoutTLS(t *testing.T) {
	t.Parallel()
	h := hosts.New(t, "c").Host("c")
	h.MustRun("weft init --dir ~/cluster --nodes other")
	h.Follow(hosts.Steps(t, "--now weft-nats") + hosts.Steps(t, "--now weft@web") + hosts.Steps(t, "weft creds add node c"))
	if got := h.MustRun("weft --config cluster/client.yaml run --memory 64M -- uname -n"); got != "c\n" {
		t.Errorf("got %q", got)
	}
}

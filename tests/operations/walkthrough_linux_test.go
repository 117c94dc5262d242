package operations

import (
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hosts"
)

// These are the numbered steps of docs/admin/deploy.md.
func TestTheManualLeadsFromBareMachinesToAFirstJob(t *testing.T) {
	t.Parallel()
	n := hosts.New(t, "head", "c", "laptop")
	head, laptop := n.Host("head"), n.Host("laptop")
	for _, h := range []*hosts.Host{head, laptop} {
		h.MustRun("echo " + head.Address + " weft.example >>/etc/hosts")
	}
	for _, step := range []string{"--servers head.example", "--now weft-nats", "--now weft@web", "weft creds add node c", "weft creds add user ann"} {
		head.Follow(hosts.Steps(t, step))
	}
	head.Start("weft@web") // Follow does not know the head's second name
	cluster.Eventually(t, "c to join", func() bool {
		return strings.Contains(head.Run("weft --config cluster/client.yaml node list").Stdout, "RUNNING")
	})
	head.MustRun("cat >queues.yaml <<'END'\n" + hosts.Steps(t, "queues:") + "END\n" + hosts.Steps(t, "weft queue apply"))

	head.Copy("cluster/clients/ann.yaml", laptop, "ann.yaml")
	cluster.Eventually(t, "the pages", func() bool { return laptop.Run("weft --config ann.yaml ui").Status == 0 })
	if got := laptop.MustRun(hosts.Steps(t, "weft ui")); !strings.HasPrefix(got, "c\nc\nc\nhttps://weft.example:8088/") {
		t.Errorf("Ann's first job and link: %q", got)
	}
	head.MustRun("weft --config cluster/client.yaml run -- true")
	for user, queue := range map[string]string{"ann": "root.bio", "root": "root.default"} {
		cluster.Eventually(t, user+"'s job to be listed in "+queue, func() bool {
			return strings.Contains(laptop.Run("weft --config ann.yaml app list --json --user "+user).Stdout, `"`+queue+`"`)
		})
	}
}

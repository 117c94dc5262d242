package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

var codeBlock = regexp.MustCompile("(?s)```(?:sh|yaml)\n(.*?)```")

// Steps returns the first block of commands or YAML that has this text, in the manual's pages on setting up a cluster.
func Steps(t testing.TB, text string) string {
	t.Helper()
	pages := []string{"docs/admin/deploy.md", "docs/admin/hadoop.md"}
	for _, name := range pages {
		page, err := os.ReadFile(filepath.Join(cluster.Root(), name))
		check(t, err)
		for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
			if strings.Contains(block[1], text) {
				return block[1]
			}
		}
	}
	t.Fatalf("%v have no commands with %q", pages, text)
	return ""
}

// Follow runs steps of the manual, a line at a time. It stands in for systemctl, ssh and scp, and passes over a
// line whose comment puts it on another host.
func (h *Host) Follow(steps string) {
	h.t.Helper()
	for line := range strings.Lines(steps) {
		command, comment, _ := strings.Cut(line, " # ")
		switch words := strings.Fields(command); {
		case len(words) == 0, strings.HasPrefix(comment, "on ") && !strings.HasPrefix(comment, "on "+h.Name+Domain):
		case strings.HasPrefix(command, "systemctl enable --now "):
			for name := range strings.FieldsSeq(h.MustRun("echo " + strings.Join(words[3:], " "))) {
				h.Start(name)
			}
		case words[0] == "ssh":
			h.network.Host(strings.TrimPrefix(words[1], "root@")).Follow(strings.Join(words[2:], " "))
		case words[0] == "scp":
			to, file, _ := strings.Cut(strings.TrimPrefix(words[2], "root@"), ":")
			h.Copy(words[1], h.network.Host(to), file)
		default:
			h.MustRun(command)
		}
	}
}

// Site is a cluster that was set up by the manual's steps for systemd, with TLS.
type Site struct {
	Operator *Host   // has the cluster's folder, ~/cluster, and runs nothing
	Servers  []*Host // three, of NATS
	Services []*Host // the first server, whose services lead, and weft.example, which also has web
	Nodes    []*Host // c and d
	Laptop   *Host   // has only ann.yaml, the file of a user who is no admin
}

// Deploy returns a site whose nodes have registered. Settings are further lines for cluster.yaml.
func Deploy(t testing.TB, settings string) *Site {
	t.Helper()
	n := New(t, "operator", "n0", "n1", "n2", "weft", "c", "d", "laptop")
	s := &Site{
		Operator: n.Host("operator"), Servers: []*Host{n.Host("n0"), n.Host("n1"), n.Host("n2")},
		Services: []*Host{n.Host("n0"), n.Host("weft")}, Nodes: []*Host{n.Host("c"), n.Host("d")}, Laptop: n.Host("laptop"),
	}
	s.Operator.Follow(Steps(t, "weft init --dir ~/cluster --servers n0.example:4222,n1"))
	s.Operator.MustRun("cat >>cluster/cluster.yaml <<'END'\n" + settings + "\nEND")
	for i, server := range s.Servers {
		part := fmt.Sprint("cluster/nats/", i)
		s.Operator.Copy(part, server, part)
		server.Follow(strings.ReplaceAll(Steps(t, "--now weft-nats"), "cluster/nats", part))
	}
	for i, h := range s.Services {
		for _, file := range []string{"cluster.yaml", "ca.pem", "credentials/services"} {
			s.Operator.Copy("cluster/"+file, h, "cluster/"+file)
		}
		h.Follow(Steps(t, "--now weft@web"))
		for _, service := range []string{cluster.Scheduler, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter} {
			cluster.Eventually(t, service+" to lead", func() bool { return i > 0 || strings.Contains(h.Log("weft@"+service), " leading {") })
		}
	}
	for _, node := range s.Nodes {
		s.Operator.Follow(regexp.MustCompile(`\bc\b`).ReplaceAllString(Steps(t, "weft creds add node c"), node.Name))
	}
	s.Operator.Copy(strings.TrimSpace(s.Operator.MustRun("weft creds add user ann --dir ~/cluster")), s.Laptop, "ann.yaml")
	for _, node := range s.Nodes {
		cluster.Eventually(t, node.Name+" to register", func() bool { return strings.Contains(node.Log("weft-nodemanager"), " registered {") })
	}
	return s
}

package operations

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// script is a block of shell in the manual, known by its page and some of its text.
type script struct {
	page, text    string
	before, after string // further lines
	want          string // in its output
}

// scripts run in this order, in one folder, with one `weft dev` running.
var scripts = []script{
	{page: "README.md", text: "weft run -n 100", before: "mkdir docs; cp notes.md docs", after: "find . -name '*.gz'", want: "docs/notes.md.gz"},
	{page: "docs/admin/running.md", text: "# in one terminal", want: "hello"},
	{page: "docs/admin/security.md", text: "weft creds add user", before: `ln -s "$DEV" /srv/weft`, want: "dee"},
	{page: "docs/admin/security.md", text: "nats stream info", after: "rm /srv/weft", want: "weft.history.application_"},
	{page: "docs/admin/scheduling.md", text: "weft queue check", want: "root.default"},
	{page: "docs/moving/queue-import.md", text: "weft queue import", after: "weft queue list", want: "root.imported"},
	{page: "docs/reference/batches.md", text: "ls *.wav", want: "train --rate 0.1 --seed"},
	{page: "docs/reference/batches.md", text: "gzip -c", after: "ls *.gz", want: "a b.wav.gz"},
	{page: "docs/admin/nodes.md", text: "weft node drain a", after: "weft node list", want: "RUNNING"},
	{page: "docs/admin/nodes.md", text: "weft node window", want: "firmware"},
	{page: "docs/admin/nodes.md", text: "weft node set a", after: "weft node list", want: "16 vcores"},
	{page: "docs/moving/slurm.md", text: "weft slurm install", before: "PATH=~/.local/bin:$PATH", want: "task 3\n"},
	{page: "docs/reference/simulator.md", text: "weft history export", want: "train"},
	{page: "docs/reference/web.md", text: "weft ui ", want: "http://127.0.0.1:"},
	{page: "docs/reference/api.md", text: "curl", after: "weft node resume node0", want: "clusterMetrics"},
	{page: "docs/reference/batches.md", text: "weft app attach", before: "set +e", after: "echo failed: $(weft app list | grep -c FAILED)", want: "failed: 2"},
	{page: "docs/reference/batches.md", text: "find photos", before: "mkdir photos; touch 'photos/-a b'", after: "ls photos; rm -r out", want: "-a b.gz"},
	{page: "docs/admin/storage.md", text: "weft files list", before: "id=$(weft run --detach -- echo hi); weft app wait $id", after: "weft files list", want: "50 GiB"},
	{page: "docs/admin/backups.md", text: "weft backup", after: "ls /srv/weft; rm -r /srv/weft", want: "cluster.yaml"},
	{page: "docs/admin/running.md", text: "weft init --dir /srv/weft", before: "trap 'kill $(jobs -p); wait' EXIT", want: "hello"},
}

// elsewhere matches the blocks that other tests cover, or that need root, a GPU, Docker or Spark.
var elsewhere = regexp.MustCompile(`(?m)^ *(make |go test|docker |systemctl |install |scp |spark-submit|#!|rotate\(\) \{ docker |weft creds confirm|weft health|weft init --dir ~|weft serve nodemanager --config c\.yaml)`)

func shellBlocks(t *testing.T, page string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(testfile.Text(t, cluster.Root(), page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestEveryScriptOfTheManualIsAccountedFor(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(cluster.Root(), "docs", "*", "*.md"))
	for _, path := range append(paths, filepath.Join(cluster.Root(), "README.md")) {
		page, _ := filepath.Rel(cluster.Root(), path)
		for _, block := range shellBlocks(t, page) {
			run := slices.ContainsFunc(scripts, func(s script) bool { return s.page == page && strings.Contains(block, s.text) })
			if !run && !elsewhere.MatchString(block) && filepath.Dir(page) != "docs/tutorials" && page != "docs/reference/history.md" && page != "docs/admin/install.md" && page != "docs/admin/deploy.md" { // which have tests of their own
				t.Errorf("no test runs this of %s:\n%s", page, block)
			}
		}
	}
}

func TestTheScriptsOfTheManualWork(t *testing.T) {
	cluster.Slow(t, "it runs twenty scripts, one after another")
	t.Parallel()
	c, dir, tools := cluster.Start(t, cluster.Options{Dev: true, Web: true}), t.TempDir(), t.TempDir()
	const program = "#!/bin/sh\necho \"${0##*/} $*\"\n[ \"$*\" != '--rate 0.2' ]\n" // so one task has to be run again
	testfile.Put(t, tools, "flac", program)
	for name, text := range map[string]string{
		"train": program, "a b.wav": "", "notes.md": "two words", "files.txt": "a b.wav\n", "sweep.csv": "rate\n0.1\n0.2\n",
		"queues.yaml": "queues: [{name: default}]", "new.yaml": "queues: [{name: default, weight: 2}]",
		"capacity-scheduler.xml": `<allocations><queue name="default"/><queue name="imported"/></allocations>`,
	} {
		testfile.Put(t, dir, name, text)
	}
	here := strings.NewReplacer(
		"weft dev", "#", "/var/lib/weft", `"$DEV"`, "node drain a", "node drain node0",
		"node drain b c", "node drain node0", "node resume a b c", "node resume node0", "node set a", "node set node0", "--until today", "", "http://127.0.0.1:8088", c.SignIn(c.Config).URL,
		"nats://127.0.0.1:4222", c.URL, "WEFT_HISTORY --all", "WEFT_HISTORY --all --count 1",
		"init --dir /srv/weft", "init --dir srv --port "+strconv.Itoa(cluster.FreePort(t)), "/srv/weft", "srv",
	)
	path := strings.Join([]string{filepath.Dir(cluster.Weft(t)), filepath.Dir(cluster.NATSCLI(t)), tools, os.Getenv("PATH")}, ":")
	for _, s := range scripts {
		blocks := shellBlocks(t, s.page)
		at := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, s.text) })
		if at < 0 {
			t.Fatalf("%s has no script with %q", s.page, s.text)
		}
		cmd := cluster.Program(t, "bash", "-ec", here.Replace(s.before+"\n"+blocks[at]+s.after))
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "WEFT_CONFIG="+c.Config, "DEV="+c.Dir, "PATH="+path, "WEFT_MONITOR_PORT=0", "WEFT_WEB_PORT=0")
		if got := cluster.Run(t, cmd); !strings.Contains(got.Stdout+got.Stderr, s.want) || got.Status != 0 {
			t.Errorf("%s:\n%sgave %+v, want %q", s.page, blocks[at], got, s.want)
		}
	}
}

func TestTheProtocolPageListsWhatIsServed(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Web: true})
	c.SignIn(c.Config)
	callers := map[string]*cluster.Caller{"client": c.Admin(), "node": c.Node(c.Nodes[0]), "am": c.Unmanaged().Caller}
	rows := regexp.MustCompile("(?m)^\\| `(?:weft\\.v1\\.(\\w+)\\.<[^>]*>\\.` |([a-z-]+)` \\|(?: `[a-z]+` \\|)? `([A-Z]\\w+)` \\| (?:`(\\w+)`|none) )")
	role, listed := "", map[string]bool{}
	for _, row := range rows.FindAllStringSubmatch(testfile.Text(t, cluster.Root(), "docs", "reference/protocol.md"), -1) {
		if row[1] != "" {
			role = row[1]
			continue
		}
		op, request, reply := row[2], row[3], row[4]
		listed[role+" "+op] = true
		if _, err := protoregistry.GlobalTypes.FindMessageByName("weft.v1." + protoreflect.FullName(reply)); err != nil && reply != "" {
			t.Errorf("%s: %s: %v", op, reply, err)
		}
		if request == "StreamFrame" { // no frame is answered, not even a malformed one
			continue
		}
		answer, err := callers[role].Request(callers[role].Prefix+op, []byte(`{"no_such_field": 1}`), cluster.Patience)
		if err != nil || !strings.Contains(string(answer.Data), "not a valid "+request+" ") {
			t.Errorf("%s %s does not take a %s: %v, %v", role, op, request, answer, err)
		}
	}
	sources, _ := filepath.Glob(filepath.Join(cluster.Root(), "services", "*", "*.go"))
	for _, source := range sources {
		for _, route := range regexp.MustCompile(`bus\.(?:Route|HearFrames)\(server, bus\.(\w+), "(.+?)"`).FindAllStringSubmatch(testfile.Text(t, source), -1) {
			name := strings.Replace(strings.ToLower(route[1]), "master", "am", 1) + " " + route[2]
			if !listed[name] {
				t.Errorf("docs/reference/protocol.md does not list %s", name)
			}
		}
	}
}

//go:build docker

package docker

import (
	"archive/tar"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// stack is a Compose cluster. Its scripts have `weft` as the admin, `docker compose` and `nats`.
type stack struct {
	*checkout
	servers, copies int
}

func up(t *testing.T, ha bool) *stack {
	t.Helper()
	s := newStack(t, ha)
	s.sh(`make up`)
	s.expect(`weft run -- sh -c 'echo hi'`, "hi")
	s.expect(`docker compose exec -T scheduler weft health http://127.0.0.1:4280/metrics | grep ^weft_ready`, "weft_ready 1")
	s.expect(`stat -c %a deploy/client.yaml`, "600")
	return s
}

func newStack(t *testing.T, ha bool) *stack {
	t.Helper()
	s := &stack{newCheckout(t), 1, 1}
	file := "deploy/compose.yaml"
	if ha {
		s.servers, s.copies, s.env, file = 3, 2, append(s.env, "HA=1"), "deploy/compose.ha.yaml"
	}
	for i := range s.servers {
		s.env = append(s.env, fmt.Sprintf("NATS%d_PORT=%d", i, cluster.FreePort(t)))
	}
	s.env = append(s.env, fmt.Sprintf("WEB_PORT=%d", cluster.FreePort(t)), fmt.Sprintf("WEB1_PORT=%d", cluster.FreePort(t)))
	s.env = append(s.env, "COMPOSE_FILE="+file, "WEFT_CONFIG=deploy/client.yaml", "BASE_IMAGE=base:"+s.name,
		"PATH="+s.sh(`echo "$PWD/bin:`+path.Dir(cluster.NATSCLI(t))+`:$PATH"`), "NATS_CONTEXT=", "XDG_CONFIG_HOME="+t.TempDir())
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.try(`docker compose ps --all; docker compose logs --tail 25`).Stdout)
		}
		s.sh(`docker compose down --volumes --timeout 1`)
	})
	return s
}

func TestCompose(t *testing.T) {
	t.Parallel()
	s := up(t, false)
	s.checkContainers()
	s.checkWeb("WEB_PORT")
	s.checkTasksAreConfined()
	s.checkStockMaster()
	app := s.interruptJob(`docker compose kill scheduler`, `docker compose start scheduler`)
	s.checkAuditor(app)
	s.checkCredentials()
	s.checkRotation()
	s.checkDownAndUp(app)
	s.checkRestore(app, restore(""))
}

func TestComposeHA(t *testing.T) {
	cluster.Slow(t, "it needs three NATS servers, and two of each service")
	t.Parallel()
	s := up(t, true)
	s.checkContainers()
	s.checkWeb("WEB_PORT", "WEB1_PORT")
	s.checkStockMaster()
	app := s.interruptJob(`docker kill `+s.leadingScheduler()+` $(docker compose ps -q nats0)`, ``)
	s.sh(`make up`)
	s.checkAuditor(app)
	s.checkCredentials()
	s.checkDownAndUp(app)
	s.checkRestore(app, restore("--keys-only")+"docker compose up --detach --no-deps nats0 nats1 nats2\n"+restore(""))
}

// checkContainers looks at who each one runs as, where it can be reached, and which keys it can read.
func (s *stack) checkContainers() {
	var containers []struct {
		ID     string
		Config struct {
			User   string
			Labels map[string]string
		}
		NetworkSettings struct {
			Ports map[string][]struct{ HostIP string }
		}
		Mounts []struct{ Destination string }
	}
	if err := json.Unmarshal([]byte(s.sh(`docker inspect $(docker compose ps -q)`)), &containers); err != nil {
		s.t.Fatal(err)
	}
	if want := s.servers + s.copies*(len(cluster.Services)+1) + 2; len(containers) != want {
		s.t.Errorf("%d containers run, not %d", len(containers), want)
	}
	for _, c := range containers {
		service := c.Config.Labels["com.docker.compose.service"]
		if c.Config.User != "65532:65532" && !strings.HasPrefix(service, "node") {
			s.t.Errorf("%s runs as %q", service, c.Config.User)
		}
		for port, bindings := range c.NetworkSettings.Ports {
			if len(bindings) != 1 || bindings[0].HostIP != "127.0.0.1" {
				s.t.Errorf("%s publishes %s on %v", service, port, bindings)
			}
		}
		var keys []string
		for _, mount := range c.Mounts {
			keys = append(keys, s.keysIn(c.ID+":"+mount.Destination)...)
		}
		slices.Sort(keys)
		if got, want := strings.Join(keys, " "), keysOf[strings.TrimRight(service, "012")]; got != want {
			s.t.Errorf("%s can read the keys %q, and needs %q", service, got, want)
		}
	}
}

// checkWeb reaches each copy over TLS, trusting only the cluster's authority. The link must lead to one of them.
func (s *stack) checkWeb(ports ...string) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.sh(`cat deploy/ca.pem`)))
	secure := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, Timeout: cluster.Patience}
	link, token, _ := strings.Cut(s.sh(`weft ui`), "/#token=")
	var urls []string
	for _, port := range ports {
		url := s.sh(`echo https://127.0.0.1:$` + port)
		request, err := http.NewRequest(http.MethodGet, url+"/api/v1/nodes/node1", nil)
		if err != nil {
			s.t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := secure.Do(request)
		if err != nil {
			s.t.Fatal(err)
		}
		if reply.Body.Close(); reply.StatusCode != http.StatusOK {
			s.t.Errorf("%s gave %s", request.URL, reply.Status)
		}
		urls = append(urls, url)
	}
	if !slices.Contains(urls, link) {
		s.t.Errorf("the link leads to %s, and web is at %v", link, urls)
	}
}

func (s *stack) checkTasksAreConfined() {
	s.expect(`weft run -- sh -c '[ $(id -u) -gt 65535 ] && echo own; grep CapEff /proc/self/status; ls /var/lib/weft/node.yaml; cat /var/lib/weft/node.yaml || echo closed' | xargs`,
		"own CapEff: 0000000000000000 /var/lib/weft/node.yaml closed")
	if r := s.try(`weft run --memory 64M -- sh -c 'dd if=/dev/zero bs=256M count=1 | sleep 600'`); !strings.Contains(r.Stderr, "memory limit") {
		s.t.Errorf("a task that passed its memory gave %+v", r)
	}
}

var keysOf = map[string]string{
	"nats":            "weft/key.pem",
	"scheduler":       "scheduler/core.creds scheduler/edge.creds",
	"resourcetracker": "resourcetracker/core.creds resourcetracker/edge.creds",
	"appmaster":       "appmaster/core.creds appmaster/edge.creds appmaster/master-key.json",
	"historywriter":   "historywriter/audit.creds historywriter/core.creds historywriter/edge.creds",
	"clientapi":       "clientapi/core.creds clientapi/edge.creds",
	"web":             "web/edge.creds web/key.pem web/token-key.json",
	"node":            "weft/node.yaml",
}

var privateKey = regexp.MustCompile(`PRIVATE KEY|\bS[OAU][A-Z2-7]{56}\b`)

// keysIn leaves out the folders of a node's containers, where a master that has just ended may still have its own.
func (s *stack) keysIn(folder string) (names []string) {
	files := tar.NewReader(strings.NewReader(s.try(`docker cp ` + folder + ` -`).Stdout))
	for {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		text, unread := io.ReadAll(files)
		if err := errors.Join(err, unread); err != nil {
			s.t.Fatal(err)
		}
		if privateKey.Match(text) && !strings.Contains(file.Name, "/containers/") {
			names = append(names, file.Name)
		}
	}
}

// checkStockMaster runs, on the host, a master that is a shell script and the nats command.
func (s *stack) checkStockMaster() {
	s.expect(`cd "$SOURCE/docs/examples/shell-master" && export WEFT_CONFIG=$OLDPWD/$WEFT_CONFIG
		id=$(weft submit --unmanaged shell-master.yaml -- ./master.sh 2) && weft app wait $id >&2 && weft logs $id | sort`,
		"hello from task 0\nhello from task 1")
}

// leadingScheduler returns the container that has logged the highest term.
func (s *stack) leadingScheduler() string {
	return s.sh(`for id in $(docker compose ps -q scheduler); do docker logs $id 2>&1 | sed -n "s/.* leading {\"term\": \([0-9]*\).*/\1 $id/p"; done |
		sort -n | tail -1 | cut -d' ' -f2`)
}

// interruptJob does harm while four tasks of a job run and six wait, lets the tasks end, and then mends.
func (s *stack) interruptJob(harm, mend string) (app string) {
	app = s.sh(`weft run --detach -n 10 -- sh -c 'touch /tmp/began$WEFT_TASK_INDEX; until [ -e /tmp/go ]; do sleep 0.1; done; echo $WEFT_TASK_INDEX'`)
	cluster.Eventually(s.t, "four tasks", func() bool {
		return s.sh(`for node in node0 node1; do docker compose exec -T $node ls /tmp; done | sed -n /^began/p | wc -l`) == "4"
	})
	s.sh(harm + "\nfor node in node0 node1; do docker compose exec -T $node touch /tmp/go; done\n" + mend)
	s.sh(`timeout 90 weft app wait ` + app)
	s.checkOutput(app)
	return app
}

func (s *stack) checkOutput(app string) {
	s.t.Helper()
	s.expect(`weft logs `+app+` | grep -x '[0-9]' | sort | xargs`, "0 1 2 3 4 5 6 7 8 9")
}

// checkAuditor reads the job's records with the nats command: one start and one finish for each of ten tasks.
func (s *stack) checkAuditor(app string) {
	s.sh(`docker compose run --rm -T admin cat ca.pem >ca.pem
		docker compose run --rm -T admin cat credentials/auditors/auditor.creds >auditor.creds`)
	nats := `nats --server tls://127.0.0.1:$NATS0_PORT --tlsca ca.pem --creds auditor.creds `
	for _, record := range []string{"start", "finish"} {
		subject := "weft.history." + app + ".container." + record
		cluster.Eventually(s.t, "10 of "+subject, func() bool {
			var counts map[string]int
			return json.Unmarshal([]byte(s.try(nats+`stream subjects --json WEFT_HISTORY `+subject).Stdout), &counts) == nil && counts[subject] == 10
		})
	}
	s.expect(`timeout 60 `+nats+`sub --stream WEFT_HISTORY --all --count 1 --headers-only weft.history.`+app+`.application.finish | grep -c ApplicationFinishData`, "1")
}

func (s *stack) checkCredentials() {
	s.sh(`docker compose run --rm -T admin sh -c 'cat "$(weft creds add user ann --groups data --dir .)"' >ann.yaml`)
	s.expect(`weft --config ann.yaml run -- echo ann`, "ann")
	s.sh(`docker compose run --rm admin weft creds revoke user ann --dir .`)
	s.checkRevoked()
	s.expect(`docker compose run --rm -T admin weft run -- echo inside`, "inside")
}

// checkRotation follows docs/admin/docker.md while a task runs.
func (s *stack) checkRotation() {
	app := s.sh(`weft run --detach -- sh -c 'echo began; until [ -e /tmp/rotated ]; do sleep 0.1; done'`)
	cluster.Eventually(s.t, "the task", func() bool { return s.sh(`weft logs `+app) == "began" })
	s.sh(`rotate() { docker compose run --rm admin weft creds rotate "$@" --dir .; }
		rotate services; rotate services --finish
		rotate node node0 node1; docker compose run --rm init; rotate node node0 node1 --finish
		rotate authority; docker compose run --rm init
		rotate authority --switch; docker compose restart nats0 web; docker compose up --detach --wait --no-deps nats0
		rotate authority --finish; make up
		for node in node0 node1; do docker compose exec -T $node touch /tmp/rotated; done
		timeout 90 weft app wait ` + app)
	s.expect(`weft logs `+app, "began")
}

func (s *stack) checkRevoked() {
	s.t.Helper()
	if r := s.try(`weft --config ann.yaml app list`); r.Status != 1 || !strings.Contains(r.Stderr, "revoked") {
		s.t.Errorf("a revoked user got %+v", r)
	}
}

func (s *stack) checkDownAndUp(app string) {
	s.sh(`cp deploy/client.yaml before.yaml && docker compose stop`)
	s.expect(`docker inspect --format '{{.State.ExitCode}}' $(docker compose ps --all -q) | sort -u`, "0")
	s.expect(`make down >&2 && docker compose ps --all -q`, "")
	s.sh(`make up`)
	s.checkKept(app)
}

func (s *stack) checkKept(app string) {
	s.t.Helper()
	s.sh(`weft app wait ` + app)
	s.checkOutput(app)
	s.checkRevoked()
	s.expect(`weft --config before.yaml run -- echo again`, "again")
}

func restore(flags string) string {
	return `docker compose run --rm -T admin sh -c 'cat >/tmp/b && weft restore /tmp/b --dir . ` + flags + "' <weft.backup\n"
}

// checkRestore loses every volume, and follows docs/admin/docker.md.
func (s *stack) checkRestore(app, steps string) {
	s.sh(`docker compose run --rm -T admin sh -c 'weft backup /tmp/b --dir . >&2 && cat /tmp/b' >weft.backup
		docker compose down --volumes`)
	s.sh(steps + "docker compose run --rm admin weft creds confirm --same-keys --dir .\nmake up")
	s.checkKept(app)
}

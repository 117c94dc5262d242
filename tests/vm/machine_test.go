//go:build vm

// Package vm tests the Debian package on a machine with systemd and cgroups v2. It installs packages, adds accounts and
// stops services there, so it runs only in the throwaway machines that `make test-vm` boots.
package vm

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// patience is long, since the machine is emulated.
const patience = 3 * time.Minute

var throwaway = flag.Bool("throwaway", false, "this machine may be changed at will")

func TestMain(m *testing.M) {
	if flag.Parse(); !*throwaway {
		fmt.Println("Skipped: run these tests with make test-vm.")
		return
	}
	m.Run()
}

type result struct {
	stdout, stderr string
	status         int
}

// try runs a script as root, whose weft acts as the cluster's admin.
func try(t *testing.T, script string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Env = append(os.Environ(), "HOME=/root", "WEFT_CONFIG=/root/cluster/client.yaml")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{strings.TrimSpace(stdout.String()), stderr.String(), cmd.ProcessState.ExitCode()}
}

// sh returns the output of a script that must succeed.
func sh(t *testing.T, script string) string {
	t.Helper()
	r := try(t, script)
	if r.status != 0 {
		t.Fatalf("%s\nended with %d:\n%s\n%s", script, r.status, r.stdout, r.stderr)
	}
	return r.stdout
}

func want(t *testing.T, script, output string) {
	t.Helper()
	if got := sh(t, script); got != output {
		t.Errorf("%s\nprinted %q, want %q", script, got, output)
	}
}

func wantFailure(t *testing.T, script string, status int, message string) result {
	t.Helper()
	r := try(t, script)
	if r.status != status || !strings.Contains(r.stderr, message) {
		t.Errorf("%s\ngave %+v, want the status %d and %q", script, r, status, message)
	}
	return r
}

// await repeats a script until it succeeds, and returns its output.
func await(t *testing.T, script string) string {
	t.Helper()
	for end := time.Now().Add(patience); ; <-time.After(time.Second) {
		if r := try(t, script); r.status == 0 {
			return r.stdout
		} else if time.Now().After(end) {
			t.Fatalf("%s\nnever succeeded; at last it gave %+v", script, r)
		}
	}
}

// manual returns the block of commands in docs/admin/deploy.md that has these words.
func manual(t *testing.T, words string) string {
	t.Helper()
	text, err := os.ReadFile("deploy.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		if strings.Contains(block[1], words) {
			return block[1]
		}
	}
	t.Fatalf("the manual has no commands with %q", words)
	return ""
}

// install follows the manual, with this machine as the one server, the home of the services, and the node c.
func install(t *testing.T, deb, initFlags string) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(try(t, `journalctl --no-pager --lines 40 --output cat --unit 'weft*'; systemd-cgls --no-pager /weft.slice; cat /var/lib/weft-node/keepers/log`).stdout)
		}
		sh(t, `systemctl disable --quiet weft-nodemanager weft-nats weft@{scheduler,resourcetracker,appmaster,historywriter,clientapi,web}
			dpkg --purge weft`)
		await(t, `! pgrep --list-full '^weft'`)
		sh(t, `rm -rf ~/cluster /etc/weft /var/lib/weft-* /var/cache/weft /srv/tasks /etc/systemd/system/weft*`)
	})
	sh(t, `install -d -m 1777 /srv/tasks; dpkg --install `+deb+`; weft init --dir ~/cluster --users ann,bob,cy `+initFlags)
	sh(t, `echo 'timeouts: {lease: 20s, node_expiry: 3m, master_expiry: 3m}' >>~/cluster/cluster.yaml`) // for so slow a machine
	override(t, manager, "size", "WEFT_NODE_RESOURCES={vcores: 4, memory: 8G}")
	here := strings.NewReplacer("scp ", "cp ", "root@c:", "", "ssh root@c ", "")
	for _, step := range []string{"enable --now weft-nats", "enable --now weft@{", "creds add node c"} {
		sh(t, here.Replace(manual(t, step)))
	}
	awaitNode(t)
}

// override gives a unit a variable, in a file of this name, whose path it returns.
func override(t *testing.T, unit, name, variable string) string {
	t.Helper()
	file := "/etc/systemd/system/" + unit + ".service.d/" + name + ".conf"
	sh(t, `printf '[Service]\nEnvironment="`+variable+`"\n' | install -D -m 644 /dev/stdin `+file+`; systemctl daemon-reload`)
	return file
}

func awaitNode(t *testing.T) {
	t.Helper()
	// To start weft health again and again would take much of the one core.
	await(t, `exec 3<>/dev/tcp/127.0.0.1/4286; printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3; read -r _ status _ <&3; test $status = 200`)
}

// task is one that runs until it is released.
type task struct {
	t             *testing.T
	app, pid, end string
}

var tasks int

// startTask runs first, says "before", waits, and says "after".
func startTask(t *testing.T, flags, first string) task {
	t.Helper()
	tasks++
	k := task{t: t, end: fmt.Sprint("/srv/tasks/", tasks)}
	k.app = sh(t, fmt.Sprintf(`mkfifo -m 666 %[1]s; weft run --detach --vcores 0.2 --memory 64M %s -- sh -c '%s
		echo before; echo $$ >%[1]s.pid; cat %[1]s; echo after'`, k.end, flags, first))
	k.pid = await(t, `grep . `+k.end+`.pid`)
	return k
}

// cgroup returns a script that prints a file of the task's cgroup.
func (k task) cgroup(file string) string {
	return fmt.Sprintf(`cat "/sys/fs/cgroup$(cut -d: -f3 /proc/%s/cgroup)/%s"`, k.pid, file)
}

// finish checks that the task is the one that was started, and that all its output arrives.
func (k task) finish() {
	k.t.Helper()
	want(k.t, `cat `+k.end+`.pid`, k.pid)
	want(k.t, `: >`+k.end+`; weft app attach `+k.app, "before\nafter")
}

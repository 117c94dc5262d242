//go:build vm

package vm

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
)

const (
	manager = "weft-nodemanager"
	limit   = "67108864" // the 64M of a task
)

func TestANewCluster(t *testing.T) {
	install(t, "weft.deb", "--tls")
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"limits", limits},
		{"users", users},
		{"restarts", restarts},
		{"keeper", keeperDies},
		{"settings", wrongSettings},
		{"local", localRuns},
		{"images", images},
	} {
		t.Run(part.name, part.test)
	}
}

func limits(t *testing.T) {
	k := startTask(t, "--vcores 0.5", "")
	for file, value := range map[string]string{"memory.max": limit, "memory.swap.max": "0", "cpu.weight": "50", "pids.max": "8192"} {
		want(t, k.cgroup(file), value)
	}
	sh(t, `grep '^0::/weft.slice/weft-containers-[a-z0-9]*.scope/weft-box-' /proc/`+k.pid+`/cgroup`)

	r := wantFailure(t, `weft run -n 10 --vcores 0.2 --memory 64M -- sh -c 'dd if=/dev/zero of=/dev/null bs=200M count=1; echo next'`, 1, "memory limit")
	if r.stdout != "" || !strings.Contains(r.stderr, "10 of 10") {
		t.Errorf("scripts that passed their memory went on: %+v", r)
	}
	wantFailure(t, `weft run --vcores 0.2 --memory 64M -- dd if=/dev/zero of=/dev/shm/f bs=1M count=200`, 1, "memory limit")
	k.finish()
}

func users(t *testing.T) {
	as := func(user string) string { return "--config ~/cluster/clients/" + user + ".yaml" }
	k := startTask(t, as("ann"), `umask 0; echo secret | tee /tmp/f >/dev/shm/f`)
	want(t, `useradd cy; weft run --vcores 0.2 `+as("cy")+` -- whoami`, "cy")
	want(t, `weft run --vcores 0.2 `+as("bob")+` -- sh -c 'whoami; kill `+k.pid+` && echo killed; cat /tmp/f /dev/shm/f /proc/`+k.pid+`/root/tmp/f \
		/etc/weft/node.yaml /run/credentials/weft-nodemanager.service/node.yaml; true' 2>/dev/null`, "weft-bob")

	// What the machine mounts later, as an automounter does, reaches a container that is running.
	sh(t, `mount -t tmpfs tmpfs /mnt; touch /mnt/late; test -e /proc/`+k.pid+`/root/mnt/late; umount /mnt`)
	k.finish()
}

func restarts(t *testing.T) {
	k := startTask(t, "", "")
	for _, restart := range []string{
		"systemctl restart " + manager,
		"systemctl stop " + manager + "; systemctl daemon-reload; systemctl start " + manager,
		"kill -9 $old",
		"systemctl daemon-reexec; systemctl restart " + manager,
	} {
		old := sh(t, `old=$(systemctl show --value --property MainPID `+manager+`); echo $old; `+restart)
		await(t, `new=$(systemctl show --value --property MainPID `+manager+`); test $new != `+old+` &&
			journalctl _SYSTEMD_UNIT=`+manager+`.service _PID=$new | grep 'took back'`)
		awaitNode(t)
		want(t, k.cgroup("memory.max"), limit)
	}
	want(t, `weft run --vcores 0.2 -- echo new`, "new")
	k.finish()
	await(t, `test "$(systemctl list-units --all --no-legend 'weft-containers-*' | wc -l)" = 1`)
}

func keeperDies(t *testing.T) {
	k := startTask(t, "", `setsid env -i sleep 6000 &`)
	sh(t, `kill -9 $(ps -o ppid= -p `+k.pid+`)`)
	await(t, `! kill -0 `+k.pid)
	k.pid = await(t, `grep -vx `+k.pid+` `+k.end+`.pid`) // it is lost, and so runs again
	want(t, `pgrep --count --exact --full 'sleep 6000'`, "1")
	want(t, k.cgroup("memory.max"), limit)
	k.finish()
	await(t, `test "$(systemctl list-units --all --no-legend 'weft-containers-*' | wc -l)" = 1`)
}

// configure restarts the manager with a variable, and again without it when the test ends.
func configure(t *testing.T, variable string) {
	t.Helper()
	file := override(t, manager, "test", variable)
	sh(t, `systemctl restart `+manager)
	t.Cleanup(func() {
		sh(t, `rm `+file+`; systemctl daemon-reload; systemctl restart `+manager)
		awaitNode(t)
	})
}

func wrongSettings(t *testing.T) {
	configure(t, "WEFT_NODE_RUN_AS=no-such-account")
	await(t, `systemctl is-failed `+manager)
	want(t, `systemctl show --value --property ExecMainStatus `+manager, "2")

	wantFailure(t, `install -d -o nobody /srv/plain; install -o nobody -m 600 /etc/weft/node.yaml /srv/plain
		runuser -u nobody -- weft serve nodemanager --config /srv/plain/node.yaml`, 2, "node.run_as")
}

// localRuns has one of two tasks pass its memory, which must not end the unit that the run is in.
func localRuns(t *testing.T) {
	const run = ` --quiet --wait --pipe --collect weft run --local -n 2 --max-running 1 --memory 64M -- sh -c \
		'if test $$WEFT_TASK_INDEX = 0; then dd if=/dev/zero of=/dev/null bs=200M count=10000; else grep -c weft-box /proc/self/cgroup; fi; true'`
	for flags, inBox := range map[string]string{"": "0", "--property Delegate=yes": "1"} {
		if r := wantFailure(t, `systemd-run `+flags+run, 1, "memory limit"); r.stdout != inBox {
			t.Errorf("with the flags %q, the second task printed %q, want %q", flags, r.stdout, inBox)
		}
	}
}

// importImage asks the engine itself, since its package on Debian 13 lacks the docker command.
func importImage(t *testing.T, archive, name string) {
	t.Helper()
	content, err := os.Open(archive)
	if err != nil {
		t.Fatal(err)
	}
	engine := http.Client{Transport: &http.Transport{Dial: func(_, _ string) (net.Conn, error) { return net.Dial("unix", "/run/docker.sock") }}}
	reply, err := engine.Post("http://docker/images/create?fromSrc=-&repo="+name, "application/x-tar", content)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if text, err := io.ReadAll(reply.Body); err != nil || !strings.Contains(string(text), "sha256:") {
		t.Fatalf("Docker answered %s (%v)", text, err)
	}
}

func images(t *testing.T) {
	sh(t, `systemctl start docker; mkdir -p /srv/image/bin; cd /srv/image; cp /bin/busybox bin; chroot . /bin/busybox --install -s /bin; tar -cf ../image.tar .`)
	importImage(t, "/srv/image.tar", "base")
	configure(t, "WEFT_NODE_IMAGES=docker")
	awaitNode(t)
	want(t, `weft run --image base --vcores 0.2 --env $'TEXT=a\nb' -- sh -c 'echo "$TEXT"'`, "a\nb")
	wantFailure(t, `weft run --image base --vcores 0.2 --memory 64M -- dd if=/dev/zero of=/dev/null bs=200M count=1`, 1, "memory limit")
	k := task{t: t, app: sh(t, `weft run --detach --image base --vcores 0.7 --memory 64M -- sleep 7000`)}
	k.pid = await(t, `pgrep --exact --full 'sleep 7000'`)
	await(t, k.cgroup("cpu.weight")+` | grep -x 70`)
	want(t, k.cgroup("memory.max"), limit)
	sh(t, `grep '^0::/weft.slice/' /proc/`+k.pid+`/cgroup; weft app kill `+k.app)
	await(t, `! kill -0 `+k.pid)
}

func TestAnUpgradeFromTheRelease(t *testing.T) {
	install(t, "release.deb", "")
	k := startTask(t, "", "")
	sh(t, `dpkg --install weft.deb; systemctl restart `+manager)
	awaitNode(t)
	for _, unit := range []string{"-nats", "@web", "@clientapi", "@historywriter", "@appmaster", "@resourcetracker", "@scheduler"} {
		sh(t, `systemctl restart weft`+unit)
	}
	later := startTask(t, "", "")
	sh(t, `systemctl restart `+manager)
	awaitNode(t)
	want(t, later.cgroup("memory.max"), limit)
	k.finish()
	later.finish()
}

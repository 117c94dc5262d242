//go:build docker

package docker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// withImages returns scripts' `weft` for a cluster whose node1 runs images, and $IMAGE.
func withImages(t *testing.T, flags ...string) (*checkout, *cluster.Cluster) {
	t.Helper()
	c := newCheckout(t)
	dir, err := os.MkdirTemp("", "weft-test-") //nolint:usetesting // others cannot pass through that one
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// The node's settings for Docker are in $SETTINGS, where it also finds programs.
	settings := t.TempDir()
	weft := cluster.Start(t, cluster.Options{
		Nodes: 2, Env: []string{"DOCKER_CONFIG=" + settings, "PATH=" + settings + ":" + os.Getenv("PATH")},
		NodeFlags: map[string][]string{
			"node1": append([]string{"--images", "docker", "--run-as", "submitter", "--dir", dir, "--kill-grace", "1s"}, flags...),
		},
	})
	c.env = append(c.env, "SETTINGS="+settings)
	c.env = append(c.env, "WEFT_CONFIG="+weft.Config, "IMAGE=base:"+c.name, "PATH="+filepath.Dir(cluster.Weft(t))+":"+os.Getenv("PATH"))
	return c, weft
}

func (c *checkout) expectFailure(script string, phrases ...string) {
	c.t.Helper()
	r := c.try(script)
	for _, phrase := range phrases {
		if r.Status != 1 || !strings.Contains(r.Stderr, phrase) {
			c.t.Errorf("%s: got %+v, want a failure with %q", script, r, phrase)
		}
	}
}

// startInImage returns once the task has printed something.
func (c *checkout) startInImage(script string, flags ...string) (app string) {
	c.t.Helper()
	app = c.sh(`weft run --detach --image $IMAGE ` + strings.Join(flags, " ") + ` -- sh -c '` + script + `'`)
	cluster.Eventually(c.t, "its output", func() bool { return c.try(`weft logs `+app).Stdout != "" })
	return app
}

const leftOver = `docker ps --all --quiet --filter ancestor=$IMAGE`

func TestATaskInAnImageIsLikeAnyOther(t *testing.T) {
	t.Parallel()
	c, _ := withImages(t)
	c.expect(`echo in > in; weft run -n 2 --image $IMAGE --file in --env 'ODD=a "b"
c' --output out --output-dir results -- sh -c 'test ! -e /usr && cp in out && echo $WEFT_NODE $ODD && test $(id -u) != 0'; cat results/*/out`,
		"node1 a \"b\" c\nnode1 a \"b\" c\nin\nin")
	c.expect(`weft run --image $IMAGE --cwd /bin -- sh -c 'echo mine > $TMPDIR/f && test ${#TMPDIR} -lt 32 && echo $(cat $TMPDIR/f) $PWD $WEFT_VCORES'`, "mine /bin 1")
	c.expect(`weft run --image $IMAGE --memory 200M -- sh -c 'touch /tmp/$WEFT_APP_ID /dev/shm/$WEFT_APP_ID; test $TMPDIR = /tmp &&
		dd if=/dev/zero of=/dev/shm/large bs=1M count=100 2>/dev/null && echo $WEFT_APP_ID' > id; test ! -e /tmp/$(cat id) -a ! -e /dev/shm/$(cat id)`, "")
	c.expectFailure(`weft run --image $IMAGE --memory 32M -- dd if=/dev/zero of=/dev/shm/large bs=1M count=60`, "memory limit")
	c.expect(`weft run --image $IMAGE -- seq 1000000 | cmp - <(seq 1000000)`, "")
	c.expect(`weft run --image $IMAGE --env A=$'hidden\xff' -- true 2>errors || true; grep -c hidden errors || grep -q '"A" is not UTF-8' errors`, "0")
	c.expectFailure(`weft run --image $IMAGE -- sh -c 'echo why >&2; exit 3'`, "why", "status 3")
	c.expectFailure(`weft run --image $IMAGE -- no-such-program`, "127", "no-such-program")
	c.expectFailure(`weft run --image $IMAGE --timeout 1s -- sh -c 'trap "" TERM; sleep 600'`, "-110")
	c.expectFailure(`weft run --image $IMAGE --memory 64M -- sh -c 'dd if=/dev/zero bs=256M count=1 | sleep 20; exit 0'`, "memory limit", "64 MiB")
	app := c.startInImage(`trap "echo asked" TERM; echo up; while :; do sleep 0.1; done`, "--env", "A=$IMAGE_TAG$'\\nsecret'")
	c.expect(`cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ac "[A]=$IMAGE_TAG" || true`, "0")
	c.sh(`weft app kill ` + app)
	c.expect(`weft logs `+app+` 2>/dev/null | grep -x asked`, "asked")
	c.expect(leftOver, "")
}

func TestATaskInAnImageOutlivesItsManager(t *testing.T) {
	t.Parallel()
	c, weft := withImages(t)
	app := c.startInImage(`pwd; until [ -e go ]; do sleep 0.1; done; echo after; exit 7`)
	folder := c.sh(`weft logs ` + app)
	weft.Kill("node1")
	c.sh(`touch '` + folder + `/go'`)
	cluster.Eventually(t, "its end", func() bool { return c.sh(leftOver) == "" })
	weft.Restart("node1")
	c.expectFailure(`weft app attach `+app, "status 7")
	c.expect(`weft logs `+app+` 2>/dev/null | grep -x after`, "after")
}

func TestAnImageEndsWithItsKeeper(t *testing.T) {
	t.Parallel()
	c, weft := withImages(t)
	c.startInImage(`echo up; sleep 600`)
	first := c.sh(leftOver)
	box := c.sh(`grep -o -m1 'weft-box-[^/]*' /proc/$(docker inspect --format '{{.State.Pid}}' ` + first + `)/cgroup || echo none`)
	c.sh(fmt.Sprintf(`kill -9 $(cat /proc/%d/task/*/children)`, weft.Pid("node1")))
	cluster.Eventually(t, "it and its cgroups to go", func() bool {
		return !strings.Contains(c.sh(leftOver), first) && c.try(`find /sys/fs/cgroup -name `+box).Stdout == ""
	})
}

// The engine drops what has not been read 2 s after a container's exit.
func TestAnImagesOutputIsWholeThoughItWaitedForRoom(t *testing.T) {
	t.Parallel()
	c, weft := withImages(t, "--log-limit", "1M")
	app := c.startInImage(`pwd; until [ -e go ]; do sleep 0.1; done
		(while printf "%02000d\n" $((n += 1)); do echo $n >> written; done) & until [ -e stop ]; do sleep 0.1; done`)
	folder := c.sh(`weft logs ` + app)
	weft.Kill("node1")
	c.sh(`cd '` + folder + `'; touch go`)
	cluster.Eventually(t, "it to wait for room", func() bool {
		return c.try(`find '`+folder+`/written' ! -newermt '1 second ago'`).Stdout != ""
	})
	c.sh(`touch '` + folder + `/stop'; docker wait $(` + leftOver + `)`)
	written := c.sh(`tail -n 1 '` + folder + `/written'`)
	weft.Restart("node1")
	c.expect(`weft app attach `+app+` > out; sed -n '2,$ s/^0*//p; '$((`+written+` + 1))q out | cmp - <(seq `+written+`)`, "")
}

// limits prints the memory and the weight, as cgroups v1 count it, that hold the one container of $IMAGE, and whether they are a box's.
const limits = `pid=$(docker inspect --format '{{.State.Pid}}' $(` + leftOver + `))
	value() { cat /sys/fs/cgroup/$1$(grep -E "^[0-9]+:(.*,)?$1[:,]" /proc/$pid/cgroup | cut -d: -f3 | sed -E 's,(weft-box-[^/]*).*,\1,')/$2; }
	if [ -d /sys/fs/cgroup/memory ]; then memory=$(value memory memory.limit_in_bytes) weight=$(value cpu cpu.shares)
	else memory=$(value "" memory.max) weight=$(($(value "" cpu.weight) * 1024 / 100)); fi
	echo $((memory >> 20)) $weight $(grep -q weft-box- /proc/$pid/cgroup && echo box)`

func TestAnImageIsHeldToItsSize(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"auto", "watch"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			c, weft := withImages(t, "--limits", method)
			var box string
			if method == "auto" && strings.Contains(weft.Log("node1"), `"cgroups v`) && c.sh(`docker info --format '{{.CgroupDriver}}'`) == "cgroupfs" {
				box = " box"
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*cluster.Patience)
			defer cancel()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			master, err := am.Register(ctx, am.WithEnv(weft.Unmanaged().Env))
			must(err)
			defer master.Close()
			must(master.Ask(ctx, am.Ask{
				ID: 1, Count: 1, Resources: resource.Size{Memory: 100, VCores: resource.Core},
				Launch: &launch.Spec{Image: "base:" + c.name, Command: []string{"sh", "-c", "dd if=/dev/zero of=/dev/shm/held bs=1M count=50; sleep 600"}},
			}))
			granted := next[am.Granted](ctx, t, master)
			await := func(want string) {
				t.Helper()
				cluster.Eventually(t, "the limits "+want+box, func() bool { return c.try(limits).Stdout == want+box+"\n" })
			}
			await("100 1024")
			must(master.Resize(ctx, granted.Container, resource.Size{Memory: 200, VCores: 5 * resource.Core / 2}))
			await("200 2560")
			c.sh(`docker exec $(` + leftOver + `) sh -c 'until [ "$(stat -c %s /dev/shm/held)" = 52428800 ]; do sleep 0.1; done'`)
			must(master.Resize(ctx, next[am.Changed](ctx, t, master).Container, resource.Size{Memory: 20, VCores: resource.Core}))
			if end := next[am.Completed](ctx, t, master); end.ExitStatus != status.ExitMemory {
				t.Errorf("shrunk below what it holds, it ended as %+v", end)
			}
			c.expectFailure(`weft run --image $IMAGE --memory 64M -- sh -c 'dd if=/dev/zero of=/dev/null bs=200M count=1; exit 0'`, "memory limit", "64 MiB")
			c.expect(leftOver, "")
		})
	}
}

// next passes over updates of other kinds.
func next[U am.Update](ctx context.Context, t *testing.T, master *am.Master) U {
	t.Helper()
	for {
		updates, err := master.Next(ctx)
		if err != nil {
			t.Fatal(err)
		}
		for _, update := range updates {
			if wanted, ok := update.(U); ok {
				return wanted
			}
		}
	}
}

func TestAnImageIsPulledWithTheNodesLogin(t *testing.T) {
	t.Parallel()
	c, _ := withImages(t)
	c.sh(`tar -C base -cf layer.tar .`)
	registry := serveImage(t, filepath.Join(c.dir, "layer.tar"), "ann", "secret")
	c.env = append(c.env, "REGISTRY="+registry)
	t.Cleanup(func() { c.sh(`docker images --format '{{.Repository}}:{{.Tag}}' "$REGISTRY/*" | xargs -r docker rmi`) })
	c.expectFailure(`weft run --image $REGISTRY/a -- true`, "125", "no basic auth credentials")

	c.sh(`echo "{\"auths\": {\"$REGISTRY\": {\"auth\": \"$(printf ann:secret | base64)\"}}}" > "$SETTINGS/config.json"`)
	c.expect(`weft run --image $REGISTRY/a -- echo pulled`, "pulled")
	c.expectFailure(`weft run --image $REGISTRY/missing -- true`, "125", "manifest unknown")
	c.expectFailure(`weft run --image $REGISTRY/slow --timeout 1s -- true`, "-110")

	c.sh(`cd "$SETTINGS"; echo '{"credsStore": "test"}' > config.json
		printf '#!/bin/sh\necho %q\n' '{"Username": "ann", "Secret": "secret"}' > docker-credential-test; chmod +x docker-credential-test`)
	c.expect(`weft run --image $REGISTRY/b:1 -- echo pulled`, "pulled")
}

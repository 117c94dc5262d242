//go:build docker

package docker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// withImages returns scripts' `weft` for a cluster whose node1 runs images, and $IMAGE.
func withImages(t *testing.T) (*checkout, *cluster.Cluster) {
	t.Helper()
	c := newCheckout(t)
	dir, err := os.MkdirTemp("", "weft-test-") //nolint:usetesting // others cannot pass through that one
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	weft := cluster.Start(t, cluster.Options{Nodes: 2, NodeFlags: map[string][]string{
		"node1": {"--images", "docker", "--run-as", "submitter", "--dir", dir, "--kill-grace", "1s"},
	}})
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
func (c *checkout) startInImage(script string) (app string) {
	c.t.Helper()
	app = c.sh(`weft run --detach --image $IMAGE -- sh -c '` + script + `'`)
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
	c.expectFailure(`weft run --image $IMAGE -- sh -c 'echo why >&2; exit 3'`, "why", "status 3")
	c.expectFailure(`weft run --image $IMAGE -- no-such-program`, "127", "no-such-program")
	c.expectFailure(`weft run --image $IMAGE --timeout 1s -- sh -c 'trap "" TERM; sleep 600'`, "-110")
	c.expectFailure(`weft run --image $IMAGE --memory 64M -- sh -c 'dd if=/dev/zero bs=256M count=1 | sleep 20; exit 0'`, "memory limit", "64 MiB")
	c.sh(`weft app kill ` + c.startInImage(`trap "" TERM; echo up; sleep 600`))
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

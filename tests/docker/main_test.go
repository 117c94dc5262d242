//go:build docker

// Package docker tests what is in deploy/, with a real Docker engine. Run it with `make test-docker`.
// Each test has its own Compose project, ports and images, and removes them.
package docker

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// checkout is a copy of the repository, since `make up` writes in it.
type checkout struct {
	t    *testing.T
	dir  string
	name string // of its Compose project, and the tag of its images
	env  []string
}

func newCheckout(t *testing.T) *checkout {
	t.Helper()
	c := &checkout{t: t, dir: filepath.Join(t.TempDir(), "a checkout"), name: "weft-test-" + strings.ToLower(rand.Text()[:8])}
	c.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"WEFT_", "NATS", "COMPOSE_", "MAKE"}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	c.env = append(c.env, "COMPOSE_PROJECT_NAME="+c.name, "IMAGE_TAG="+c.name, "SOURCE="+cluster.Root())
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	c.sh(`tar -C "$SOURCE" -c --exclude deploy/client.yaml Makefile .dockerignore go.mod go.sum deploy internal schemas services shared | tar -x`)
	t.Cleanup(func() { c.sh(`docker images --format '{{.Repository}}:{{.Tag}}' "*:$IMAGE_TAG" | xargs -r docker rmi`) })
	c.sh(`mkdir -p base/bin && cd base/bin && cp "$(command -v busybox)" . && for name in $(./busybox --list); do [ -e $name ] || ln -s busybox $name; done
		tar -C .. -c . | docker import - base:$IMAGE_TAG`)
	return c
}

func (c *checkout) try(script string) cluster.Result {
	c.t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cluster.Run(c.t, cmd)
}

// sh runs a script in the checkout, and returns its output. The test ends if it fails.
func (c *checkout) sh(script string) string {
	c.t.Helper()
	r := c.try(script)
	if r.Status != 0 {
		c.t.Fatalf("%s: status %d\n%s%s", script, r.Status, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

func (c *checkout) expect(script, want string) {
	c.t.Helper()
	if r := c.try(script); r.Status != 0 || strings.TrimSpace(r.Stdout) != want {
		c.t.Fatalf("%s:\n got %q, and status %d\nwant %q\n%s", script, r.Stdout, r.Status, want, r.Stderr)
	}
}

//go:build install

package install

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/tutorial"
)

func TestTheTutorialBuildsAMasterInAnotherModule(t *testing.T) {
	// The reader has an empty home folder, where Go would find neither its settings nor its caches.
	var env []string
	for _, name := range []string{"GOENV", "GOCACHE", "GOMODCACHE", "GOPATH"} {
		value, err := exec.Command("go", "env", name).Output()
		expect.NoError(t, err)
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	tutorial.Open(t, "master.md", tutorial.Options{Env: env}).Finish()
}

package nodes

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestARootThatCannotChangeItsIDsSaysSo(t *testing.T) {
	t.Parallel()
	if out, err := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "true").CombinedOutput(); err != nil {
		t.Skipf("it needs the right to make a user namespace: %v: %s", err, out)
	}
	c := cluster.Start(t, cluster.Options{})
	c.MustRun("creds", "add", "node", "spare", "--dir", c.Dir)
	cmd := c.Command("serve", "nodemanager", "--config", c.ServiceConfig(), "--name", "spare", "--dir", t.TempDir(), "--run-as", "submitter")
	onlyRoot := []syscall.SysProcIDMap{{Size: 1}}
	attr := cmd.SysProcAttr
	attr.Cloneflags, attr.UidMappings, attr.GidMappings = syscall.CLONE_NEWUSER, onlyRoot, onlyRoot
	expect.Result(t, cluster.Run(t, cmd), 2, "cannot run containers as other accounts", "set node.run_as to self")
}

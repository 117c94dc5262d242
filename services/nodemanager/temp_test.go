package nodemanager

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

func (c *cluster) temp(n int) string { return (&store.Folder{Path: c.folder(n)}).ShortTemp() }

func TestATemporaryFolderIsPrivateAndGoesAfterACrash(t *testing.T) {
	t.Parallel()
	c := newSharedCluster(t, config.RunAsSubmitter)
	c.cfg.Node.SharedDirs = []string{"/tmp"}
	crash := c.startManagerProcess()
	c.order(by("ann", shell(1, `echo mine > $TMPDIR/f && echo $$ && exec sleep 600`)))
	c.pid(1)
	c.order(by("bob", shell(2, `cat `+c.temp(1)+`/f`)))
	if stdout, stderr := c.streams(2); stdout != "" || !strings.Contains(stderr, "denied") {
		t.Errorf("another user read %q, %q", stdout, stderr)
	}
	crash()
	c.startManager()
	c.order(stop(1))
	c.exit(1)
	c.awaitNoFolders()
	if _, err := os.Lstat(filepath.Dir(c.temp(1))); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its link is left: %v", err)
	}
}

func TestAShortPathThatIsTakenIsNeitherUsedNorRemoved(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	taken := filepath.Dir(c.temp(3))
	must(os.Symlink(t.TempDir(), taken))
	c.startManager()
	c.order(shell(3, `echo $TMPDIR`))
	c.wantStdout(3, c.folder(3)+"/tmp\n")
	c.awaitNoFolders()
	if err := os.Remove(taken); err != nil {
		t.Error(err)
	}
}

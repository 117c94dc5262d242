package operations

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
	"github.com/weftrm/weft/tests/internal/tutorial"
)

// followedIn names the tests of the tutorials that need more than a shell.
var followedIn = map[string]string{
	"jupyter.md": "tests/lab/jupyter_test.go",
	"master.md":  "tests/install/tutorial_test.go",
	"mpi.md":     "tests/lab/torch_test.go",
	"python.md":  "shared/python/tests/test_install.py",
}

func TestTheTutorialsOfTheManualPrintWhatTheyShow(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(cluster.Root(), "docs", "tutorials", "*.md"))
	expect.NoError(t, err)
	for _, path := range paths {
		page := filepath.Base(path)
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			if test, ok := followedIn[page]; !ok {
				tutorial.Open(t, page, tutorial.Options{}).Finish()
			} else if !strings.Contains(testfile.Text(t, cluster.Root(), test), strconv.Quote(page)) {
				t.Errorf("%s does not follow it", test)
			}
		})
	}
}

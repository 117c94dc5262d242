// Package bench tests `weft bench`, and has the benchmarks of docs/reference/performance.md.
package bench

import (
	"log"
	"os"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == serveStream {
		log.Fatal(streamServer())
	}
	cluster.QuickMain(m)
}

// Package batches tests `weft run`: lists of tasks, retries, gangs, what a task is given, and interrupts.
package batches

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

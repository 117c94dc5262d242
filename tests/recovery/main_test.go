// Package recovery tests what outlasts a failure: crashes, full disks, damage, backups, and data that releases have
// stored.
package recovery

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

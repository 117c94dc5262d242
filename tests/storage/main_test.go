// Package storage tests users' bytes: uploads, results and output, in NATS and in S3.
package storage

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

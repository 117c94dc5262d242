// Package api tests the edges of the APIs: bad requests, limits, HTTP, and the Hadoop gateway.
package api

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

// Package tests uses Weft from outside, as its users do: through the binary, the public packages and
// stock NATS clients.
package tests

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// Package security tests identity, rights, credentials, their rotation, and TLS.
package security

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

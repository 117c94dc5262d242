package config

import (
	"os"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
)

// reread returns the settings as they are now, or nil. Only keys and certificates are taken from them, so
// that a node whose file has been replaced needs no restart.
func (c Config) reread() *configFile {
	if c.sources == nil {
		return nil
	}
	f, err := c.sources.read()
	if err != nil { // as while it is being copied
		return nil
	}
	return f
}

// NodeCredentials returns node.creds_data as it is now.
func (c Config) NodeCredentials() []byte {
	if f := c.reread(); f != nil && auth.CheckHolder([]byte(f.Node.CredsData), c.Node.Name) == nil {
		return []byte(f.Node.CredsData)
	}
	return []byte(c.Node.CredsData)
}

// InlineRoots returns the certificates of ca_data as they are now.
func (c Config) InlineRoots() []byte {
	if f := c.reread(); f != nil {
		if roots := certs.Only([]byte(f.CAData.Value)); roots != nil {
			return roots
		}
	}
	return certs.Only([]byte(c.CAData))
}

// Roots returns the certificates that NATS is now checked against, or nil for the system's.
func (c Config) Roots() ([]byte, error) {
	if c.CA == "" {
		return c.InlineRoots(), nil
	}
	text, err := os.ReadFile(c.CA)
	return certs.Only(text), err
}

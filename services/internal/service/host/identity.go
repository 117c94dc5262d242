package host

import (
	"os"
	"sync/atomic"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
)

// Identity makes a connection ask for the text of its .creds file each time that it connects.
func Identity(fetch func() ([]byte, error)) nats.Option {
	var latest atomic.Pointer[[]byte]
	return nats.UserJWT(func() (string, error) {
		creds, err := fetch()
		if err != nil {
			return "", err
		}
		latest.Store(&creds)
		return jwt.ParseDecoratedJWT(creds)
	}, func(nonce []byte) ([]byte, error) {
		key, err := jwt.ParseDecoratedUserNKey(*latest.Load())
		if err != nil {
			return nil, err
		}
		return key.Sign(nonce)
	})
}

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

func (c Config) nodeCredentials() []byte {
	if f := c.reread(); f != nil && auth.CheckHolder([]byte(f.Node.CredsData), c.Node.Name) == nil {
		return []byte(f.Node.CredsData)
	}
	return []byte(c.Node.CredsData)
}

func (c Config) inlineRoots() []byte {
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
		return c.inlineRoots(), nil
	}
	text, err := os.ReadFile(c.CA)
	return certs.Only(text), err
}

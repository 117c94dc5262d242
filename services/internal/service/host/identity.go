package host

import (
	"sync/atomic"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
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

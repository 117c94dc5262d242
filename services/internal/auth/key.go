package auth

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/services/internal/durable"
)

// key is an nkey with its private half. In JSON it is its seed.
type key struct{ nkeys.KeyPair }

func newKey(kind nkeys.PrefixByte) key { return key{must(nkeys.CreatePair(kind))} }

func (k key) public() string { return must(k.PublicKey()) }

func (k key) seed() []byte { return must(k.Seed()) }

// must is for calls that fail only on an unknown kind of key or a bad seed, and a key has neither.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (k key) MarshalText() ([]byte, error) { return k.Seed() }

func (k *key) UnmarshalText(seed []byte) (err error) {
	k.KeyPair, err = nkeys.FromSeed(seed)
	return err
}

func writeSecret(path string, secret any) error {
	data, err := json.MarshalIndent(secret, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(data, '\n'))
}

func readSecret(path string, secret any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, secret); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

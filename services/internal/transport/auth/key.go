package auth

import (
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/nats-io/nkeys"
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

func secretText(secret any) []byte { return append(must(json.MarshalIndent(secret, "", "  ")), '\n') }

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

// secretFile is read at each use, so that a new key needs no restart.
type secretFile[T interface{ complete() bool }] struct {
	path string
	last atomic.Pointer[T]
}

func (f *secretFile[T]) open(path string) error {
	f.path = path
	return f.read()
}

func (f *secretFile[T]) read() error {
	var secret T
	if err := readSecret(f.path, &secret); err != nil {
		return err
	}
	if !secret.complete() {
		return fmt.Errorf("%s holds no key", f.path)
	}
	f.last.Store(&secret)
	return nil
}

func (f *secretFile[T]) get() T {
	_ = f.read() // while the file is being copied, the last one that was whole serves
	return *f.last.Load()
}

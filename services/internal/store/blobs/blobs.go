// Package blobs owns the places where users' bytes lie: a stream of NATS, or an S3 store. It knows nothing
// of whose they are.
package blobs

import (
	"context"
	"errors"
	"iter"
)

// Key names a blob, which is written once. It is made of letters, digits, '-' and '/'.
type Key string

// Errors that every back end gives alike.
var (
	ErrNotFound = errors.New("the blob is not there")
	ErrFull     = errors.New("the store is full")
)

// Store is a back end.
type Store interface {
	Put(ctx context.Context, key Key, data []byte) error
	// Read returns exactly length bytes from an offset, or an error: [ErrNotFound] if the blob is too short, too.
	Read(ctx context.Context, key Key, offset, length int64) ([]byte, error)
	// Delete passes over keys that are not there.
	Delete(ctx context.Context, keys []Key) error
	List(ctx context.Context) iter.Seq2[Key, error]
}

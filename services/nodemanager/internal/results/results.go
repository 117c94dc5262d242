// Package results owns the files that a container leaves: which of them are kept, and their way to the cluster.
package results

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"syscall"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/uplink"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// Keep stores the files under dir that match the globs, with the rights of the calling thread. It needs no
// room on the disk, and the same files give the same bytes, so it can be repeated.
// If it has to leave some out, it stores the others and the reason, and then fails.
func Keep(ctx context.Context, link *uplink.Link, id ids.Container, dir string, globs []string) error {
	to := &upload{id: id, hash: sha256.New(), send: func(r *weftv1.PutResultRequest) error {
		return link.Call(ctx, "result-put", r, new(weftv1.Reply))
	}}
	missing, err := stated.pack(ctx, dir, globs, to)
	if err != nil {
		return err
	}
	return cmp.Or(to.finish(), missing)
}

// pack writes a tar.gz file, or nothing if nothing matches.
func (l limits) pack(ctx context.Context, dir string, globs []string, to io.Writer) (missing, err error) {
	s := &selection{limits: l}
	if s.root, missing = os.OpenRoot(dir); missing == nil {
		defer s.root.Close()
		missing = s.match(ctx, globs)
	}
	if missing != nil {
		s.files = nil
	}
	if missing = cmp.Or(missing, s.missed()); ctx.Err() != nil || missing == nil && len(s.files) == 0 {
		return nil, ctx.Err()
	}
	return missing, s.write(ctx, missing, to)
}

func (s *selection) write(ctx context.Context, missing error, to io.Writer) error {
	packed, err := gzip.NewWriterLevel(to, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(packed)
	if missing != nil {
		note := &tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": missing.Error()}}
		if err := archive.WriteHeader(note); err != nil {
			return err
		}
	}
	for _, file := range s.files {
		if err := cmp.Or(ctx.Err(), s.packFile(archive, file)); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return packed.Close()
}

func (s *selection) packFile(archive *tar.Writer, header *tar.Header) error {
	file, err := s.open(header.Name)
	if err == nil {
		defer file.Close()
		if err = archive.WriteHeader(header); err == nil {
			_, err = io.CopyN(archive, file, header.Size)
		}
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%.200q shrank while it was read", header.Name)
	}
	return err
}

// open does not wait, even if a pipe has been put in the file's place.
func (s *selection) open(name string) (*os.File, error) {
	return follow(s.root, name, func(name string) (*os.File, error) { return s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) })
}

// upload sends what is written to it in chunks.
type upload struct {
	id     ids.Container
	send   func(*weftv1.PutResultRequest) error
	hash   hash.Hash
	offset int64
	unsent []byte
}

func (u *upload) Write(p []byte) (int, error) {
	u.hash.Write(p)
	for u.unsent = append(u.unsent, p...); len(u.unsent) > launch.ChunkSize; u.offset += launch.ChunkSize {
		if err := u.send(&weftv1.PutResultRequest{ContainerId: u.id.String(), Offset: u.offset, Data: u.unsent[:launch.ChunkSize]}); err != nil {
			return 0, err
		}
		u.unsent = append(u.unsent[:0], u.unsent[launch.ChunkSize:]...)
	}
	return len(p), nil
}

func (u *upload) finish() error {
	return u.send(&weftv1.PutResultRequest{ContainerId: u.id.String(), Offset: u.offset, Data: u.unsent, Sha256: hex.EncodeToString(u.hash.Sum(nil))})
}

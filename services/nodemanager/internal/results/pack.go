package results

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// Selection says which files of a container that has ended are its results.
type Selection struct {
	Folder    *store.Folder
	Start     store.Start
	Succeeded bool // its process did
}

// Pack writes a container's results as a tar.gz file, or writes nothing if there are none. It needs no room on the
// disk, and the same files give the same bytes, so it can be repeated. If it has to leave some out, it writes the
// others and the reason, which it returns as missing. It reads, and calls to, with the rights of the container's account.
func Pack(ctx context.Context, what Selection, to io.Writer) (missing, err error) {
	err = what.Start.Account.DoIn(what.Start.Dir, func(dir string) (err error) {
		missing, err = stated.pack(ctx, dir, what.Start.Outputs, to)
		return err
	})
	return missing, err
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

package results

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/klauspost/compress/gzip"

	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// Selection says which files of a container that has ended are its results.
type Selection struct {
	Folder    *store.Folder
	Start     store.Start
	Succeeded bool // its process did, so each pattern without wildcards must match
}

// Pack writes a container's results as a tar.gz file, or writes nothing if there are none. It needs no room on the
// disk, and the same files give the same bytes, so it can be repeated. If it has to leave some out, it writes the
// others and the reason, which it returns as missing. It reads, and calls to, with the rights of the container's account.
func Pack(ctx context.Context, what Selection, to io.Writer) (missing, err error) {
	return defaultLimits.pack(ctx, what, to)
}

func (l limits) pack(ctx context.Context, what Selection, to io.Writer) (missing, err error) {
	s := &search{limits: l, inputs: readInputs(what.Folder)}
	err = what.Start.Account.Do(func() (err error) {
		missing, err = s.pack(ctx, what, to)
		return err
	})
	return missing, err
}

func (s *search) pack(ctx context.Context, what Selection, to io.Writer) (missing, err error) {
	if s.root, missing = os.OpenRoot(what.Folder.Work()); missing == nil {
		defer s.root.Close()
		missing = s.match(ctx, what.Start.Outputs)
	}
	if missing != nil {
		s.files = nil
	} else if missing = s.missed(); missing == nil && what.Succeeded {
		missing = s.absent()
	}
	if ctx.Err() != nil || missing == nil && len(s.files) == 0 {
		return nil, ctx.Err()
	}
	return missing, s.write(ctx, missing, to)
}

func (s *search) write(ctx context.Context, missing error, to io.Writer) error {
	// This gzip stores what does not compress as fast as it can be read, which the standard one does not.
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

func (s *search) packFile(archive *tar.Writer, header *tar.Header) error {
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
func (s *search) open(name string) (*os.File, error) {
	return follow(s.root, name, func(name string) (*os.File, error) { return s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) })
}

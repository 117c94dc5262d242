package backup

import (
	"bufio"
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"google.golang.org/protobuf/encoding/protodelim"

	journalpb "github.com/weftrm/weft/schemas/journal"
)

// A backup is this line with its format level, then records compressed with DEFLATE, each after its
// length, and then the SHA-256 of all that. Only the line must stay as it is in later levels.
const (
	magic     = "weft backup, format "
	firstLine = magic + "%d\n"

	// format is the level that this version writes, and the highest that it reads. Level 2 has the catalog.
	format = 2

	// maxRecord is above the largest message and the largest file of a folder.
	maxRecord = 16 << 20
)

// ErrInvalid is in the error for a file that cannot be restored.
var ErrInvalid = errors.New("cannot restore")

type record = journalpb.BackupRecord

// encode writes a backup of the records that fill adds.
func encode(out io.Writer, fill func(add func(*record) error) error) error {
	sum := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(out, sum), 1<<20)
	fmt.Fprintf(buffered, firstLine, format)
	compressed, _ := flate.NewWriter(buffered, flate.BestSpeed) // it fails only for an unknown level
	err := fill(func(r *record) error {
		_, err := protodelim.MarshalTo(compressed, r)
		return err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(compressed.Close(), buffered.Flush()); err != nil {
		return err
	}
	_, err = out.Write(sum.Sum(nil))
	return err
}

// File is a backup that has been checked.
type File struct {
	*os.File
	level      uint32
	start, end int64 // of the records
}

// Open reads a whole backup, and refuses one that is newer, cut short or damaged.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	f := &File{File: file}
	if err := f.check(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w %s: %w", ErrInvalid, path, err), file.Close())
	}
	return f, nil
}

func (f *File) check() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	if _, err := fmt.Fscanf(io.NewSectionReader(f, 0, 64), firstLine, &f.level); err != nil {
		return errors.New("it does not start as a backup does; give a file that `weft backup` wrote")
	}
	if f.level > format {
		return fmt.Errorf("it has format level %d, and this version reads up to %d; use a newer version of Weft", f.level, format)
	}
	f.start, f.end = int64(len(fmt.Sprintf(firstLine, f.level))), max(info.Size()-sha256.Size, 0)
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(f, 0, f.end)); err != nil {
		return err
	}
	stored, err := io.ReadAll(io.NewSectionReader(f, f.end, sha256.Size))
	if err == nil && !bytes.Equal(stored, sum.Sum(nil)) {
		return errors.New("it is cut short or damaged, since its checksum does not match; use another copy")
	}
	return err
}

// records yields every record, from the first.
func (f *File) records() iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		in := bufio.NewReader(flate.NewReader(io.NewSectionReader(f, f.start, f.end-f.start)))
		for {
			r := new(record)
			switch err := (protodelim.UnmarshalOptions{MaxSize: maxRecord}).UnmarshalFrom(in, r); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, fmt.Errorf("%w %s: it is damaged: %w", ErrInvalid, f.Name(), err))
				return
			case !yield(r, nil):
				return
			}
		}
	}
}

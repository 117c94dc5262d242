// Package archive owns the unpacking of tar, tar.gz and zip files, and the copying of folders, any of which may be hostile.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"
)

var errFormat = errors.New("it is not a tar, tar.gz or zip file")

// visitor is given each entry as a tar header, whatever the format.
type visitor func(header *tar.Header, content io.Reader) error

// read goes by the content of the file, not by its name.
func (l Limits) read(ctx context.Context, from io.ReaderAt, size int64, visit visitor) error {
	plain := bufio.NewReaderSize(io.NewSectionReader(from, 0, size), 64<<10)
	magic, err := plain.Peek(4)
	switch {
	case errors.Is(err, io.EOF):
		return errFormat
	case err != nil:
		return err
	case string(magic) == "PK\x03\x04" || string(magic) == "PK\x05\x06":
		return l.readZip(from, size, visit)
	case !bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return readTar(plain, visit)
	}
	unzipped, err := gzip.NewReader(plain)
	if err != nil {
		return damaged(err)
	}
	// Headers and padding can be a bomb too, though they never reach the disk.
	stream := &limitedReader{ctx: ctx, from: unzipped, left: l.Bytes + int64(l.Entries)*4<<10 + int64(l.Names), exceeded: l.tooLarge()}
	if err := readTar(stream, visit); err != nil {
		return err
	}
	// The checksum comes last. Some tars pad what follows it, which reads as a bad header.
	if _, err := io.Copy(io.Discard, stream); err != nil && !errors.Is(err, gzip.ErrHeader) {
		return damaged(err)
	}
	return nil
}

func readTar(from io.Reader, visit visitor) error {
	archive := tar.NewReader(from)
	for first := true; ; first = false {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case first && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			return errFormat
		case err != nil:
			return damaged(err)
		case header.Typeflag == tar.TypeXGlobalHeader: // as `git archive` writes
			continue
		case header.Typeflag == tar.TypeGNUSparse || header.Typeflag == tar.TypeCont:
			header.Typeflag = tar.TypeReg
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}

func (l Limits) readZip(from io.ReaderAt, size int64, visit visitor) error {
	// The whole list of entries is read into memory first.
	list := &limitedReaderAt{from: from, left: int64(l.Names) + 128<<10, exceeded: l.tooMany()}
	archive, err := zip.NewReader(list, size)
	if err != nil {
		return damaged(err)
	}
	list.left = math.MaxInt64
	for _, file := range archive.File {
		if err := readZipEntry(file, visit); err != nil {
			return err
		}
	}
	return nil
}

func readZipEntry(file *zip.File, visit visitor) error {
	const encrypted, madeOnWindows = 1, 0
	if file.Flags&encrypted != 0 {
		return refuse(file.Name, "is encrypted")
	}
	if file.CreatorVersion>>8 == madeOnWindows {
		file.Name = strings.ReplaceAll(file.Name, `\`, "/")
	}
	content, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return refuse(file.Name, "is compressed in another way than deflate")
	} else if err != nil {
		return damaged(err)
	}
	defer content.Close()
	header := &tar.Header{Name: file.Name, Mode: int64(file.Mode().Perm()), ModTime: file.Modified, Typeflag: tar.TypeChar}
	switch file.Mode().Type() {
	case 0, fs.ModeNamedPipe: // zip notes what it read from standard input as a pipe
		header.Typeflag, header.Size = tar.TypeReg, int64(min(file.UncompressedSize64, math.MaxInt64))
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(content, maxPath+1))
		if err != nil {
			return damaged(err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	default: // it stays a device, which is refused
	}
	return visit(header, content)
}

// damaged tells a fault in the archive from one of the disk, and from a limit.
func damaged(err error) error {
	_, disk := errors.AsType[*fs.PathError](err)
	_, limit := errors.AsType[limitError](err)
	if err == nil || disk || limit || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("it is damaged or cut short: %w", err)
}

// limitedReader fails with exceeded if there are more than left bytes, and as soon as ctx ends.
type limitedReader struct {
	ctx      context.Context //nolint:containedctx // Read takes none
	from     io.Reader
	left     int64
	exceeded error
}

func (b *limitedReader) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.from.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		return 0, b.exceeded
	}
	return n, err
}

type limitedReaderAt struct {
	from     io.ReaderAt
	left     int64
	exceeded error
}

func (b *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	b.left -= int64(len(p))
	if b.left < 0 {
		return 0, b.exceeded
	}
	return b.from.ReadAt(p, offset)
}

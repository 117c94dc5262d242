package client

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
)

const unpackBuffer = 256 << 10

// unpackResults does not trust the node: it makes only plain files, inside root, and no more than a node may send.
func unpackResults(from io.Reader, root *os.Root) (files int, err error) {
	const maxBytes, maxFiles = 1 << 40, 200_000
	plain, err := gzip.NewReader(bufio.NewReaderSize(from, unpackBuffer))
	if err != nil {
		return 0, err
	}
	var missing error
	for archive, room := tar.NewReader(plain), int64(maxBytes); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			if _, err = io.CopyN(io.Discard, plain, 1); errors.Is(err, io.EOF) { // the checksums come last
				return files, missing
			}
			return files, cmp.Or(err, errors.New("the results go on past their end"))
		case err != nil:
			return files, err
		case header.Typeflag == tar.TypeXGlobalHeader:
			if why := header.PAXRecords["comment"]; why != "" {
				missing = fmt.Errorf("%w: %s", ErrResultsMissing, why)
			}
			continue
		case header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name):
			return files, fmt.Errorf("the result %.200q is not a plain file inside its folder", header.Name)
		case header.Size > room || files == maxFiles:
			return files, fmt.Errorf("the results pass the limit of %d GiB or %d files", maxBytes>>30, maxFiles)
		}
		if err := writeResult(root, header, archive); err != nil {
			return files, err
		}
		files, room = files+1, room-header.Size
	}
}

func writeResult(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o777); err != nil {
		return err
	}
	// What is there may be a link, whose target is not to be written.
	if err := root.Remove(header.Name); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// Results that were packed with no times read as those of 1970, but have no time of access.
	if err := errors.Join(err, file.Close()); err != nil || header.AccessTime.IsZero() {
		return err
	}
	return root.Chtimes(header.Name, time.Time{}, header.ModTime)
}

package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

const bufferSize = 256 << 10

// Flatten checks an archive, and writes it as a plain tar, which costs little more to unpack than to copy.
func (l Limits) Flatten(ctx context.Context, from Source, to io.Writer) error {
	buffered, buffer := bufio.NewWriterSize(to, bufferSize), make([]byte, bufferSize)
	flat := tar.NewWriter(buffered)
	err := l.walk(ctx, from, func(entry *tar.Header, content io.Reader) error {
		if err := flat.WriteHeader(entry); err != nil {
			return err
		}
		_, err := io.CopyBuffer(flat, content, buffer)
		return damaged(err)
	})
	return cmp.Or(err, flat.Close(), buffered.Flush())
}

// Unpack makes an archive's entries in root, with the rights of the calling thread.
func (l Limits) Unpack(ctx context.Context, from Source, root *os.Root) error {
	buffer := make([]byte, bufferSize)
	folderTimes := map[string]time.Time{} // set last, since each entry changes that of its folder
	err := l.walk(ctx, from, func(entry *tar.Header, content io.Reader) error {
		if entry.Typeflag == tar.TypeDir {
			if entry.ModTime.Unix() > 0 { // one that is only implied has none
				folderTimes[entry.Name] = entry.ModTime
			}
			return root.MkdirAll(entry.Name, 0o755)
		}
		err := create(root, entry, content, buffer)
		if errors.Is(err, fs.ErrExist) && from.Exclusive {
			return refuse(entry.Name, "is there already, from another input or file")
		} else if errors.Is(err, fs.ErrExist) { // a later entry replaces an earlier one, and is not written into it
			if err = root.Remove(entry.Name); err == nil {
				err = create(root, entry, content, buffer)
			}
		}
		return err
	})
	for name, at := range folderTimes {
		err = cmp.Or(err, root.Chtimes(name, at, at))
	}
	return err
}

func create(root *os.Root, entry *tar.Header, content io.Reader, buffer []byte) error {
	switch entry.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(entry.Linkname, entry.Name)
	case tar.TypeLink:
		return root.Link(entry.Linkname, entry.Name)
	}
	file, err := root.OpenFile(entry.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.FileInfo().Mode())
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, buffer) // the file's own ReadFrom would make a buffer each time
	if err := cmp.Or(damaged(err), file.Close()); err != nil {
		return err
	}
	return root.Chtimes(entry.Name, entry.ModTime, entry.ModTime) // make and Python go by these
}

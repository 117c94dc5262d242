package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
)

// Source has entries: those of an archive, or of a folder.
type Source struct {
	Executable bool // every file may be run, whatever its own mode
	Exclusive  bool // none of its files replaces one that is there

	read func(ctx context.Context, l Limits, visit visitor) error
}

// Packed returns the entries of a tar, tar.gz or zip file.
func Packed(from io.ReaderAt, size int64) Source {
	return Source{read: func(ctx context.Context, l Limits, visit visitor) error { return l.read(ctx, from, size, visit) }}
}

// Selected returns the files of an archive whose whole names match a regular expression, and the archive itself, as name.
func Selected(from io.ReaderAt, info fs.FileInfo, name, pattern string) (Source, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return Source{}, err
	}
	wanted.Longest()
	return Source{read: func(ctx context.Context, l Limits, visit visitor) error {
		err := l.read(ctx, from, info.Size(), func(h *tar.Header, content io.Reader) error {
			if at := wanted.FindStringIndex(h.Name); h.Typeflag == tar.TypeDir || at == nil || at[1]-at[0] < len(h.Name) {
				return ctx.Err()
			}
			return visit(h, content)
		})
		if err != nil {
			return err
		}
		return visit(headerOf(name, info), io.NewSectionReader(from, 0, info.Size()))
	}}, nil
}

// Folder returns all that is in a file system, whose Open follows links and refuses all but files and folders.
func Folder(from fs.FS) Source {
	return Source{read: func(_ context.Context, l Limits, visit visitor) error {
		var listed Limits
		for todo := []string{"."}; len(todo) > 0; todo = todo[1:] {
			inside, err := l.readEntry(from, todo[0], &listed, visit)
			if err != nil {
				return fmt.Errorf("at %.200q: %w", todo[0], err)
			}
			todo = append(todo, inside...)
		}
		return nil
	}}
}

// readEntry visits a file or a folder, and returns the paths of what is in it. It counts those in listed, since
// they are held in memory before they are visited.
func (l Limits) readEntry(from fs.FS, name string, listed *Limits, visit visitor) (inside []string, err error) {
	file, err := from.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	header := headerOf(name, info)
	content := &io.LimitedReader{R: file, N: header.Size} // one that grows is not chased
	if err := visit(header, content); err != nil {
		return nil, err
	}
	folder, ok := file.(fs.ReadDirFile)
	if !ok || !info.IsDir() {
		if content.N > 0 {
			return nil, errors.New("it shrank while it was read")
		}
		return nil, nil
	}
	for listed.Entries <= l.Entries && listed.Names <= l.Names {
		entries, err := folder.ReadDir(1000)
		for _, entry := range entries {
			inside = append(inside, path.Join(name, entry.Name()))
			listed.Entries++
			listed.Names += len(inside[len(inside)-1])
		}
		if errors.Is(err, io.EOF) {
			return inside, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, l.tooMany()
}

func headerOf(name string, info fs.FileInfo) *tar.Header {
	if info.IsDir() {
		return &tar.Header{Typeflag: tar.TypeDir, Name: name, ModTime: info.ModTime()}
	}
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, ModTime: info.ModTime(), Mode: int64(info.Mode().Perm()), Size: info.Size()}
}

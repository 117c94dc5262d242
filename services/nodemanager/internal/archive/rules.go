package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
)

// Limits bound what one archive unpacks to.
type Limits struct {
	Bytes   int64
	Entries int // with the folders that names only imply
	Names   int // the bytes of all names, which are held in memory
}

// DefaultLimits are the limits in the manual.
var DefaultLimits = Limits{Bytes: 16 << 30, Entries: 200_000, Names: 32 << 20}

// maxPath is what Linux allows.
const maxPath = 4095

type limitError string

func (e limitError) Error() string { return string(e) }

func (l Limits) tooLarge() error {
	return limitError(fmt.Sprintf("it unpacks to more than the limit of %d MiB", l.Bytes>>20))
}

func (l Limits) tooMany() error {
	return limitError(fmt.Sprintf("it passes the limit of %d entries, or of %d MiB for the list of them", l.Entries, l.Names>>20))
}

func refuse(name, why string) error { return fmt.Errorf("its entry %.200q %s", name, why) }

// tree is what an archive has made so far. It lets no entry lie beneath a link, so nothing is ever written through one.
type tree struct {
	limits, used Limits
	kinds        map[string]byte
	visit        visitor
}

// walk gives visit only files, links and folders, with clean names, each after the folder that it is in.
func (l Limits) walk(ctx context.Context, from Source, visit visitor) error {
	t := &tree{limits: l, kinds: map[string]byte{".": tar.TypeDir}, visit: visit}
	return from.read(ctx, l, func(h *tar.Header, content io.Reader) error {
		entry, err := t.admit(h)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if from.Executable && entry.Typeflag == tar.TypeReg {
			entry.Mode = 0o755
		}
		return t.add(entry, &limitedReader{ctx: ctx, from: content, left: entry.Size, exceeded: refuse(h.Name, "is larger than it says")})
	})
}

// admit keeps only what is safe of a header: no owner, and no mode but whether a file can be run.
func (t *tree) admit(h *tar.Header) (*tar.Header, error) {
	// With no format, a header's time is rounded to a second when it is written.
	entry := &tar.Header{Typeflag: h.Typeflag, Name: path.Clean(h.Name), Mode: 0o644, ModTime: h.ModTime, Format: tar.FormatPAX}
	switch {
	case entry.Name == "/" && h.Typeflag == tar.TypeDir: // Dropbox's zip files name their top so
		entry.Name = "."
	case !filepath.IsLocal(entry.Name):
		return nil, refuse(h.Name, "is outside its folder")
	case max(len(entry.Name), len(h.Linkname)) > maxPath || strings.Contains(entry.Name+h.Linkname, "\x00"):
		return nil, refuse(h.Name, "has a path that is too long, or that holds a NUL byte")
	}
	switch h.Typeflag {
	case tar.TypeDir:
	case tar.TypeSymlink:
		entry.Linkname = h.Linkname
	case tar.TypeLink:
		entry.Linkname = path.Clean(h.Linkname)
		if t.kinds[entry.Linkname] != tar.TypeReg {
			return nil, refuse(h.Name, "is a hard link to something other than an earlier file")
		}
	case tar.TypeReg:
		entry.Size = h.Size
		if h.Size > t.limits.Bytes-t.used.Bytes {
			return nil, t.limits.tooLarge()
		}
		t.used.Bytes += h.Size
		if h.Mode&0o111 != 0 {
			entry.Mode = 0o755
		}
	default:
		return nil, refuse(h.Name, "is not a file, a folder or a link")
	}
	return entry, nil
}

func (t *tree) add(entry *tar.Header, content io.Reader) error {
	t.used.Entries++
	t.used.Names += len(entry.Name)
	if t.used.Entries > t.limits.Entries || t.used.Names > t.limits.Names {
		return t.limits.tooMany()
	}
	earlier, repeated := t.kinds[entry.Name]
	switch {
	case repeated && (earlier == tar.TypeDir) != (entry.Typeflag == tar.TypeDir):
		return refuse(entry.Name, "is both a folder and something else")
	case earlier == tar.TypeDir: // it was implied, or is the top, and only now gets its time
		return t.visit(entry, content)
	case entry.Typeflag == tar.TypeLink && entry.Linkname == entry.Name: // tar was given it twice
		return nil
	}
	parent := path.Dir(entry.Name)
	if kind, known := t.kinds[parent]; !known {
		if err := t.add(&tar.Header{Typeflag: tar.TypeDir, Name: parent}, strings.NewReader("")); err != nil {
			return err
		}
	} else if kind != tar.TypeDir {
		return refuse(entry.Name, "lies beneath a link or a file")
	}
	t.kinds[entry.Name] = entry.Typeflag
	if entry.Typeflag == tar.TypeLink {
		t.kinds[entry.Name] = tar.TypeReg
	}
	return t.visit(entry, content)
}

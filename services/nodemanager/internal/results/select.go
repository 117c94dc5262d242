package results

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// limits bound the results of one container.
type limits struct {
	bytes   int64
	files   int
	names   int // the bytes of all paths, which are held in memory
	visited int // the entries that are looked at, whether they match or not
}

var stated = limits{bytes: 1 << 30, files: 200_000, names: 32 << 20, visited: 10_000_000}

// maxPath is what Linux allows, and so bounds the depth of the walk.
const maxPath = 4095

// selection is the files that globs match.
type selection struct {
	root   *os.Root
	limits limits
	used   limits
	globs  []string
	files  []*tar.Header

	misses    int
	firstMiss error // by name, so that it is the same each time
	firstName string
}

func (s *selection) match(ctx context.Context, globs []string) error {
	for _, glob := range globs {
		s.globs = append(s.globs, path.Clean(glob))
	}
	if err := s.walk(ctx, ".", slices.Contains(s.globs, ".")); err != nil {
		return err
	}
	slices.SortFunc(s.files, func(a, b *tar.Header) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// walk takes all that is in dir if dir itself is matched. It enters only links that a glob spells out, so it cannot go in circles.
func (s *selection) walk(ctx context.Context, dir string, all bool) error {
	folder, err := s.open(dir)
	if err != nil {
		s.miss(dir, err)
		return nil
	}
	defer folder.Close()
	for ctx.Err() == nil {
		entries, err := folder.ReadDir(64)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.miss(dir, err)
			}
			return nil
		}
		for _, entry := range entries {
			if err := s.visit(ctx, path.Join(dir, entry.Name()), entry.Type(), all); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (s *selection) visit(ctx context.Context, name string, kind fs.FileMode, matched bool) error {
	if s.used.visited++; s.used.visited > s.limits.visited {
		return fmt.Errorf("the patterns reach more than %d files and folders, so none is kept", s.limits.visited)
	}
	matched = matched || slices.ContainsFunc(s.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
	if kind == fs.ModeSymlink && slices.ContainsFunc(s.globs, func(glob string) bool { return spellsOut(glob, name) }) {
		info, err := follow(s.root, name, s.root.Stat)
		if err != nil {
			s.miss(name, err)
			return nil
		}
		kind = info.Mode().Type()
	}
	switch {
	case !matched && !(kind.IsDir() && slices.ContainsFunc(s.globs, func(glob string) bool { return mayHold(glob, name) })):
	case len(name) > maxPath:
		s.miss(name, errors.New("its path is too long"))
	case kind.IsDir():
		return s.walk(ctx, name, matched)
	default:
		return s.add(name)
	}
	return nil
}

// mayHold reports whether the glob could match something beneath dir. In doubt it says yes.
func mayHold(glob, dir string) bool {
	for part := range strings.SplitSeq(dir, "/") {
		head, rest, deeper := strings.Cut(glob, "/")
		if strings.Contains(head, "**") || !doublestar.ValidatePattern(head) { // as when braces hold a slash
			return true
		}
		if !deeper || !doublestar.MatchUnvalidated(head, part) {
			return false
		}
		glob = rest
	}
	return true
}

// spellsOut reports whether the glob leads to name, and has its last part as it is.
func spellsOut(glob, name string) bool {
	parts, last := strings.Split(glob, "/"), strings.Count(name, "/")
	return last < len(parts) && parts[last] == path.Base(name) && doublestar.MatchUnvalidated(path.Join(parts[:last+1]...), name)
}

// follow uses a name in root. That refuses every absolute link, so one that leads back into it is tried by its target.
func follow[T any](root *os.Root, name string, use func(string) (T, error)) (T, error) {
	found, err := use(name)
	if err != nil {
		dir, _ := filepath.EvalSymlinks(root.Name())
		target, _ := filepath.EvalSymlinks(filepath.Join(dir, name))
		if inside, ok := strings.CutPrefix(target, dir+"/"); ok {
			return use(inside)
		}
	}
	return found, err
}

// add takes a link as the file that it leads to, if that is in the folder too.
func (s *selection) add(name string) error {
	info, err := follow(s.root, name, s.root.Stat)
	if err == nil && !info.Mode().IsRegular() {
		return nil // a pipe or a socket has no content, and a linked folder has it under its own name
	}
	if err == nil {
		var file *os.File
		if file, err = s.open(name); err == nil {
			err = file.Close()
		}
	}
	if err != nil {
		s.miss(name, err)
		return nil
	}
	s.used.bytes += min(info.Size(), s.limits.bytes+1)
	s.used.names += len(name)
	switch {
	case s.used.bytes > s.limits.bytes:
		return fmt.Errorf("with %.200q they pass the limit of %d MiB, so none is kept", name, s.limits.bytes>>20)
	case len(s.files) == s.limits.files || s.used.names > s.limits.names:
		return fmt.Errorf("they pass the limit of %d files, or of %d MiB of names, so none is kept", s.limits.files, s.limits.names>>20)
	}
	s.files = append(s.files, &tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm())})
	return nil
}

func (s *selection) miss(name string, err error) {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if s.misses++; s.misses == 1 || name < s.firstName {
		s.firstName, s.firstMiss = name, fmt.Errorf("%.200q is left out: %w", name, err)
	}
}

func (s *selection) missed() error {
	switch s.misses {
	case 0, 1:
		return s.firstMiss
	case 2:
		return fmt.Errorf("%w; so is 1 more", s.firstMiss)
	}
	return fmt.Errorf("%w; so are %d more", s.firstMiss, s.misses-1)
}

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
)

// limits bound the results of one container.
type limits struct {
	bytes   int64
	files   int
	names   int // the bytes of all paths, which are held in memory
	visited int // the entries that are looked at, whether they match or not
}

var defaultLimits = limits{bytes: 1 << 40, files: 200_000, names: 32 << 20, visited: 10_000_000}

// maxPath is what Linux allows, and so bounds the depth of the walk.
const maxPath = 4095

// search finds the files that patterns match.
type search struct {
	root     *os.Root
	limits   limits
	used     limits
	patterns []*pattern
	inputs   inputs
	files    []*tar.Header

	misses    int
	firstMiss error // by name, so that it is the same each time
	firstName string
}

// candidate is a pattern that is still of use at some place in the folder.
type candidate struct {
	*pattern
	matched bool // it matches this place, or a folder above it
}

func (s *search) match(ctx context.Context, globs []string) error {
	var candidates []candidate
	for _, glob := range globs {
		p := newPattern(glob)
		p.found = p.exact == "."
		s.patterns, candidates = append(s.patterns, p), append(candidates, candidate{p, p.found})
	}
	if err := s.walk(ctx, ".", candidates); err != nil {
		return err
	}
	slices.SortFunc(s.files, func(a, b *tar.Header) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// walk enters only links that a pattern spells out, so it cannot go in circles.
func (s *search) walk(ctx context.Context, dir string, candidates []candidate) error {
	folder, err := s.open(dir)
	if err != nil {
		s.leaveOut(dir, err)
		return nil
	}
	defer folder.Close()
	for ctx.Err() == nil {
		entries, err := folder.ReadDir(64)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.leaveOut(dir, err)
			}
			return nil
		}
		for _, entry := range entries {
			if err := s.visit(ctx, path.Join(dir, entry.Name()), entry.Type(), candidates); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (s *search) visit(ctx context.Context, name string, kind fs.FileMode, above []candidate) error {
	s.used.visited++
	if s.used.visited > s.limits.visited {
		return fmt.Errorf("the patterns reach more than %d files and folders, so none is kept", s.limits.visited)
	}
	if kind == fs.ModeSymlink && slices.ContainsFunc(above, func(c candidate) bool { return c.namesLiterally(name) }) {
		info, err := follow(s.root, name, s.root.Stat)
		if err != nil {
			narrow(above, name, 0) // so that it is not said to be absent too
			s.leaveOut(name, err)
			return nil
		}
		kind = info.Mode().Type()
	}
	switch candidates := narrow(above, name, kind); {
	case len(candidates) == 0:
	case len(name) > maxPath:
		s.leaveOut(name, errors.New("its path is too long"))
	case kind.IsDir():
		return s.walk(ctx, name, candidates)
	case slices.ContainsFunc(candidates, func(c candidate) bool { return !c.wild }) || !s.inputs.unchanged(s.root, name):
		return s.add(name)
	}
	return nil
}

// narrow returns those of a folder's candidates that take one of its entries, or may take something in it. It marks what is found.
func narrow(above []candidate, name string, kind fs.FileMode) (candidates []candidate) {
	for _, c := range above {
		if c.exact == name && (kind.IsDir() || kind.IsRegular()) {
			c.found = true
		}
		if kind.IsDir() && c.skips(name) {
			continue
		}
		c.matched = c.matched || c.matches(name)
		if c.matched || kind.IsDir() && c.mayHold(name) {
			candidates = append(candidates, c)
		}
	}
	return candidates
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
func (s *search) add(name string) error {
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
		s.leaveOut(name, err)
		return nil
	}
	s.used.bytes += min(info.Size(), s.limits.bytes+1)
	s.used.names += len(name)
	switch {
	case s.used.bytes > s.limits.bytes:
		return fmt.Errorf("with %.200q they pass the limit of %d GiB, so none is kept", name, s.limits.bytes>>30)
	case len(s.files) == s.limits.files || s.used.names > s.limits.names:
		return fmt.Errorf("they pass the limit of %d files, or of %d MiB of names, so none is kept", s.limits.files, s.limits.names>>20)
	}
	s.files = append(s.files, &tar.Header{
		Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()),
		// Only PAX has fractions of a second. The true time of access would change with each packing.
		Format: tar.FormatPAX, ModTime: info.ModTime(), AccessTime: info.ModTime(),
	})
	return nil
}

func (s *search) leaveOut(name string, err error) {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	s.misses++
	if s.misses == 1 || name < s.firstName {
		s.firstName, s.firstMiss = name, fmt.Errorf("%.200q is left out: %w", name, err)
	}
}

func (s *search) missed() error {
	switch s.misses {
	case 0, 1:
		return s.firstMiss
	case 2:
		return fmt.Errorf("%w; so is 1 more", s.firstMiss)
	}
	return fmt.Errorf("%w; so are %d more", s.firstMiss, s.misses-1)
}

// absent names the patterns without wildcards for which there is nothing.
func (s *search) absent() error {
	var names []string
	for _, p := range s.patterns {
		if p.exact != "" && !p.found {
			names = append(names, fmt.Sprintf("%.200q", p.exact))
		}
	}
	const named = 3
	switch {
	case len(names) == 0:
		return nil
	case len(names) > named:
		names = append(names[:named], fmt.Sprintf("%d more", len(names)-named))
	}
	return fmt.Errorf("it did not leave %s in its folder", strings.Join(names, " or "))
}

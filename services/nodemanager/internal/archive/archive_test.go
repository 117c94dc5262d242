package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var small = Limits{Bytes: 1 << 20, Entries: 20, Names: 8 << 10}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tarOf takes "name=content", "name/", "name->target" for a link, "name=>target" for a hard one and "name!" for a device.
func tarOf(entries ...string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		h := &tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600}
		if name, target, ok := strings.Cut(entry, "->"); ok {
			h = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			h = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		} else if name, ok := strings.CutSuffix(entry, "!"); ok {
			h = &tar.Header{Typeflag: tar.TypeBlock, Name: name}
		}
		must(0, w.WriteHeader(h))
		must(io.WriteString(w, content[:h.Size]))
	}
	must(0, w.Close())
	return packed.Bytes()
}

func zipOf(entries ...string) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		h := &zip.FileHeader{Name: name, Method: zip.Deflate}
		if name, target, ok := strings.Cut(entry, "->"); ok {
			h.Name, content = name, target
			h.SetMode(fs.ModeSymlink | 0o777)
		}
		must(io.WriteString(must(w.CreateHeader(h)), content))
	}
	must(0, w.Close())
	return packed.Bytes()
}

func gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(plain))
	must(0, w.Close())
	return packed.Bytes()
}

func listing(dir string) string {
	var entries []string
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch name := must(filepath.Rel(dir, path)); {
		case err != nil || name == ".":
		case entry.IsDir():
			entries = append(entries, name+"/")
		case entry.Type() == fs.ModeSymlink:
			entries = append(entries, name+"->"+must(os.Readlink(path)))
		default:
			entries = append(entries, name+"="+string(must(os.ReadFile(path)))) //nolint:gosec // nothing else is in the folder
		}
		return err
	}))
	return strings.Join(entries, " ")
}

// unpack goes both ways, straight and through Flatten, and wants the same of each, and nothing outside the folder.
func unpack(t *testing.T, packed []byte) (dir string, err error) {
	t.Helper()
	into := func(packed []byte) (string, error) {
		outer := t.TempDir()
		dir := filepath.Join(outer, "in")
		must(0, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(outer, "beside"), []byte("safe"), 0o600)))
		root := must(os.OpenRoot(dir))
		defer root.Close()
		err := small.Unpack(t.Context(), Packed(bytes.NewReader(packed), int64(len(packed))), root)
		if len(must(os.ReadDir(outer))) != 2 || string(must(os.ReadFile(filepath.Join(outer, "beside")))) != "safe" {
			t.Fatalf("it reached outside: %s", listing(outer))
		}
		return dir, err
	}
	straight, straightErr := into(packed)
	var flat bytes.Buffer
	if err = small.Flatten(t.Context(), Packed(bytes.NewReader(packed), int64(len(packed))), &flat); err == nil {
		dir, err = into(flat.Bytes())
	}
	if (err == nil) != (straightErr == nil) || err == nil && listing(dir) != listing(straight) {
		t.Fatalf("straight it gives %v, and flattened %v, or other files", straightErr, err)
	}
	return dir, err
}

func TestWhatUnpacks(t *testing.T) {
	for name, tc := range map[string]struct {
		packed []byte
		want   string
	}{
		"tar":                 {tarOf("./", "./a/b/c=1", "a/", "l->a/b", "h=>./a/b/c"), "a/ a/b/ a/b/c=1 h=1 l->a/b"},
		"padded gzip":         {append(gzipped(tarOf("\xff é=1")), make([]byte, 10240)...), "\xff é=1"},
		"zip":                 {zipOf("d/", "d/f=1", "l->d/f"), "d/ d/f=1 l->d/f"},
		"zip from Windows":    {zipOf(`d\`, `d\f=1`), "d/ d/f=1"},
		"zip from Dropbox":    {zipOf("/", "f=1"), "f=1"},
		"empty tar":           {tarOf(), ""},
		"empty zip":           {zipOf(), ""},
		"a link that leaves":  {tarOf("python->/usr/bin/python3"), "python->/usr/bin/python3"},
		"a file over a link":  {tarOf("l->../beside", "l=mine"), "l=mine"},
		"appended to":         {tarOf("a=1", "h=>a", "a=2"), "a=2 h=1"},
		"given to tar twice":  {tarOf("a=1", "a=>a"), "a=1"},
		"exactly at the size": {tarOf("a=" + strings.Repeat("x", 1<<20)), "a=" + strings.Repeat("x", 1<<20)},
	} {
		if dir, err := unpack(t, tc.packed); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := listing(dir); got != tc.want {
			t.Errorf("%s: got %.200q", name, got)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	half, whole := strings.Repeat("x", 1<<19), gzipped(tarOf("a=1"))
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-5]++
	var many []string
	for i := range 5000 {
		many = append(many, fmt.Sprint(i, "="))
	}
	lying, locked := zipOf("a="+half), zipOf("a=1")
	copy(lying[bytes.Index(lying, []byte("PK\x01\x02"))+24:], "\x01\x00\x00\x00")
	locked[bytes.Index(locked, []byte("PK\x01\x02"))+8] |= 1
	for want, archives := range map[string][][]byte{
		"outside its folder": {tarOf("../beside=x"), tarOf("a/../../beside=x"), tarOf(t.TempDir() + "/f=x"), zipOf("../beside=x"), zipOf(`..\beside=x`)},
		"beneath a link":     {tarOf("l->..", "l/beside=x"), zipOf("l->..", "l/d/f=x"), tarOf("d/", "l->d", "l/f=x"), tarOf("f=1", "f/g=2")},
		"hard link":          {tarOf("h=>../beside"), tarOf("l->../beside", "h=>l"), tarOf("l->..", "h=>l/beside")},
		"both a folder":      {tarOf("d/f=1", "d->.."), tarOf("l->..", "l/")},
		"not a file":         {tarOf("disk!")},
		"too long":           {tarOf(strings.Repeat("a", 5000) + "=")},
		"limit of 1 MiB":     {tarOf("a="+half, "b="+half, "c=1"), zipOf("a="+half, "a="+half, "a=1"), gzipped(append(tarOf(), make([]byte, 2<<20)...))},
		"limit of 20":        {tarOf(many[:21]...), zipOf(many...), tarOf(strings.Repeat("d/", 20) + "f=")},
		"not a tar":          {nil, []byte("BZh91AY"), []byte(half), gzipped([]byte("text"))},
		"damaged":            {whole[:len(whole)-4], flipped, tarOf("a=" + half)[:5000], zipOf("a=1")[:40], lying},
		"encrypted":          {locked},
	} {
		for i, packed := range archives {
			if _, err := unpack(t, packed); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, %d: got %v", want, i, err)
			}
		}
	}
}

func TestTheSystemsTarKeepsTimesAndRunsButLosesSetuid(t *testing.T) {
	from, written := t.TempDir(), time.Unix(1_600_000_000, 0)
	program := filepath.Join(from, "run")
	must(0, errors.Join(os.WriteFile(program, nil, 0o600), os.Chmod(program, fs.ModeSetuid|0o777), os.Chtimes(program, written, written)))
	dir := must(unpack(t, must(exec.CommandContext(t.Context(), "tar", "-C", from, "-czf", "-", ".").Output())))
	if info := must(os.Stat(filepath.Join(dir, "run"))); info.Mode()&^0o055 != 0o700 || !info.ModTime().Equal(written) {
		t.Errorf("got %v from %v", info.Mode(), info.ModTime())
	}
}

func TestUnpackingStopsWhenItIsNoLongerWanted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	packed := tarOf("a=1")
	if err := small.Flatten(ctx, Packed(bytes.NewReader(packed), int64(len(packed))), io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzArchive wants nothing outside the folder, and the same files whichever way they come.
func FuzzArchive(f *testing.F) {
	f.Add(tarOf("a/b=1", "l->..", "h=>a/b"))
	f.Add(gzipped(tarOf("a=1")))
	f.Add(zipOf("d/f=1", "l->../beside"))
	f.Fuzz(func(t *testing.T, packed []byte) { _, _ = unpack(t, packed) })
}

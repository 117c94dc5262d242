package check

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/shared/apierr"
)

// A node that runs images has this attribute, with this value. An ask whose launch has an image requires it.
const (
	ImageAttribute = "images"
	ImageEngine    = "docker"
)

// MaxLaunch is how many bytes a launch may have, and so may an instance.
const MaxLaunch = 256 << 10

const (
	maxImage   = 512
	maxOutputs = 100
	maxPattern = 1000
	maxKept    = 10_000
)

var sha256Pattern = lazyregexp.New(`^[0-9a-f]{64}$`)

// Launch checks what a container is to run.
func Launch(l *weftv1.Launch) error {
	return cmp.Or(required("command", len(l.GetCommand()) > 0), launchParts(l))
}

func launchParts(l *weftv1.Launch) error {
	names := map[string]bool{}
	return cmp.Or(
		atMost("", proto.Size(l), MaxLaunch, "bytes"),
		process(l.GetCommand(), l.GetEnv()),
		cwd(l.GetCwd()),
		duration("timeout_ms", l.GetTimeoutMs()),
		image(l.GetImage()),
		appFolder(l),
		Each("files", l.GetFiles(), func(f *weftv1.File) error { return file(f, names) }),
		outputs(l.GetOutputs()),
	)
}

// imagePattern leaves the grammar of names to Docker, and keeps out what could be taken for something else.
var imagePattern = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._:/@-]*)?$`)

func image(name string) error {
	if len(name) > maxImage || name != "" && !imagePattern.MatchString(name) {
		return apierr.New(apierr.Invalid, "image", "%.200q is not the name of an image, such as python:3.13", name)
	}
	return nil
}

func appFolder(l *weftv1.Launch) error {
	if l.GetAppFolder() && l.GetImage() != "" {
		return apierr.New(apierr.Invalid, "app_folder", "cannot be given to a container that runs in an image")
	}
	return nil
}

func instance(i *weftv1.Instance, of *weftv1.Launch) error {
	if len(i.GetOutputs()) > 0 && len(of.GetOutputs()) == 0 {
		return apierr.New(apierr.Invalid, "outputs", "replace those of the launch, which has none; give it some")
	}
	return Instance(i)
}

// Instance checks what sets one container apart.
func Instance(i *weftv1.Instance) error {
	return cmp.Or(atMost("", proto.Size(i), MaxLaunch, "bytes"), process(i.GetCommand(), i.GetEnv()), cwd(i.GetCwd()), outputs(i.GetOutputs()))
}

func cwd(dir string) error {
	if dir != "" && !path.IsAbs(dir) {
		return apierr.New(apierr.Invalid, "cwd", "must be an absolute path, not %.200q", dir)
	}
	return Under("cwd", noNUL(dir))
}

// Env checks the variables of a container.
func Env(env map[string]string) error { return process(nil, env) }

func process(command []string, env map[string]string) error {
	if len(command) > 0 && command[0] == "" {
		return apierr.New(apierr.Invalid, "command[0]", "is empty, and must name a program")
	}
	for _, key := range sortedKeys(env) {
		if key == "" || strings.ContainsAny(key, "=\x00") {
			return apierr.New(apierr.Invalid, "env", "%.80q is not a name for a variable", key)
		}
		if err := noNUL(env[key]); err != nil {
			return Under("env."+key, err)
		}
	}
	return Each("command", command, noNUL)
}

func noNUL(text string) error {
	if strings.Contains(text, "\x00") {
		return apierr.New(apierr.Invalid, "", "holds a NUL byte, which no process can be given")
	}
	return nil
}

func file(f *weftv1.File, taken map[string]bool) error {
	clean := path.Clean(f.GetName())
	switch {
	case !filepath.IsLocal(f.GetName()) || clean == ".":
		return apierr.New(apierr.Invalid, "name", "must be a path inside the container's folder, not %.200q", f.GetName())
	case taken[clean]:
		return apierr.New(apierr.Invalid, "name", "%.200q is the name of an earlier file", f.GetName())
	case f.GetModifiedAt() != nil && !f.GetModifiedAt().IsValid():
		return apierr.New(apierr.Invalid, "modified_at", "must be a time from the year 1 to 9999")
	case f.GetSourceModifiedAt() != nil && (!f.GetSourceModifiedAt().IsValid() || f.GetSource() == ""):
		return apierr.New(apierr.Invalid, "source_modified_at", "needs a source, and must be a time from the year 1 to 9999")
	case f.GetPattern() != "" && (!f.GetArchive() || f.GetSource() == ""):
		return apierr.New(apierr.Invalid, "pattern", "is only for an archive with a source")
	}
	taken[clean] = true
	if f.GetSource() == "" {
		return cmp.Or(Under("name", noNUL(clean)), upload(f))
	}
	if f.GetSha256() != "" || f.GetSize() != 0 {
		return apierr.New(apierr.Invalid, "source", "is in place of an upload, so leave out sha256 and size")
	}
	if f.GetSource() == InputsSource {
		return Under("name", noNUL(clean))
	}
	_, err := Source(f.GetSource())
	return cmp.Or(Under("name", noNUL(clean)), err, entryPattern(f.GetPattern()))
}

func entryPattern(pattern string) error {
	if err := atMost("pattern", len(pattern), maxPattern, "bytes"); err != nil {
		return err
	}
	if _, err := syntax.Parse(pattern, syntax.Perl); err != nil {
		return apierr.New(apierr.Invalid, "pattern", "is not a regular expression in RE2's syntax: %v", err)
	}
	return nil
}

func upload(f *weftv1.File) error {
	return cmp.Or(SHA256(f.GetSha256()), atLeast("size", f.GetSize(), 0))
}

func keep(files []*weftv1.File) error {
	return cmp.Or(atMost("keep", len(files), maxKept, "items"), Each("keep", files, upload))
}

// Source reads the source of a file.
func Source(source string) (*url.URL, error) {
	u, err := url.Parse(source)
	if err != nil || u.Scheme != "hdfs" && (u.Scheme != "file" || u.Host != "") || u.User != nil || !path.IsAbs(u.Path) || strings.ContainsAny(source, "?#") {
		return nil, apierr.New(apierr.Invalid, "source", "must be like file:///data/in.csv or hdfs://namenode:8020/data/in.csv, with any %%, ? or # escaped, not %.200q", source)
	}
	return u, Under("source", noNUL(u.Path))
}

func outputs(patterns []string) error {
	return cmp.Or(atMost("outputs", len(patterns), maxOutputs, "items"), Each("outputs", patterns, output))
}

func output(pattern string) error {
	if !filepath.IsLocal(pattern) || !doublestar.ValidatePattern(pattern) {
		return apierr.New(apierr.Invalid, "", "must be a pattern of paths inside the container's folder, such as out/**/*.csv, not %.200q", pattern)
	}
	return nil
}

// SHA256 checks the hash by which content is named.
func SHA256(hash string) error {
	if !sha256Pattern.MatchString(hash) {
		return apierr.New(apierr.Invalid, "sha256", "must be 64 lower-case hexadecimal digits, not %.80q", hash)
	}
	return nil
}

package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
)

// wildcardsName is where the folders with names such as libjars/* are put.
const wildcardsName = ".yarn-wildcards"

// packed matches the archives that YARN unpacks. It copies any other.
var packed = regexp.MustCompile(`(?i)\.(jar|zip|tar|tar\.gz|tgz)$`)

// file translates a local resource.
func file(name string, r *hadooppb.LocalResource) (*weftv1.File, error) {
	from := r.GetUrl()
	source := url.URL{Scheme: cmp.Or(strings.ToLower(from.GetScheme()), "file"), Path: from.GetPath()}
	switch {
	case source.Scheme == "hdfs" && from.GetPort() > 0:
		source.Host = net.JoinHostPort(strings.Trim(from.GetHost(), "[]"), strconv.Itoa(int(from.GetPort())))
	case source.Scheme == "hdfs":
		source.Host = from.GetHost()
	case source.Scheme != "file":
		return nil, ipc.Throw(ipc.BadFileSystem, "Weft does not support local resources on %.20s://, and %.200q is there; "+
			"put it, and the folder in which jobs are staged, on hdfs:// or in a file:// folder that every node sees", source.Scheme, name)
	}
	f := &weftv1.File{
		Name: &name, Source: new(source.String()), Executable: new(true), ReadOnly: new(true),
		Archive: new(r.GetType() != hadooppb.LocalResource_FILE && packed.MatchString(from.GetPath())),
	}
	if r.GetTimestamp() > 0 {
		f.SourceModifiedAt = timestamppb.New(time.UnixMilli(r.GetTimestamp()))
	}
	if path.Base(name) == "*" {
		f.Name = new(path.Join(wildcardsName, url.PathEscape(name)))
	}
	// YARN unpacks the whole of any other archive.
	if r.GetType() == hadooppb.LocalResource_PATTERN && strings.EqualFold(path.Ext(from.GetPath()), ".jar") {
		pattern, err := fromJava(r.Pattern)
		if err != nil {
			return nil, ipc.Throw(ipc.Failed, "Weft does not support the pattern %.200q of %.200q: %v; "+
				"write it in the syntax that Java shares with RE2 (for a job's jar, in mapreduce.job.jar.unpack.pattern)", r.GetPattern(), name, err)
		}
		f.Pattern = &pattern
	}
	return f, nil
}

// javaToken splits a regular expression at what matters to [fromJava]: quoted text, an escape, the start of a
// class, flags, and anything else.
var javaToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?|&&|\(\?[a-zA-Z]*U|.`)

// fromJava returns a regular expression of Java's as one of Go's. It refuses what Go lacks, or would read otherwise.
func fromJava(pattern *string) (string, error) {
	switch {
	case pattern == nil:
		return "(?s).*", nil
	case *pattern == "":
		return "^$", nil
	}
	inClass := false
	for _, token := range javaToken.FindAllString(*pattern, -1) {
		opens := token[0] == '['
		escape := len(token) == 2 && token[0] == '\\' && strings.ContainsAny(token, "v123456789")
		if escape || inClass && (opens || token == "&&") || !inClass && strings.HasPrefix(token, "(?") {
			return "", fmt.Errorf("%s has another meaning there in RE2", token)
		}
		inClass = opens || inClass && token != "]"
	}
	_, err := regexp.Compile(*pattern)
	return *pattern, err
}

// linkWildcards links all that is in each wildcard's folder into the container's own, as YARN does. A resource of
// the same name stays.
func linkWildcards(dir string) error {
	found, _ := fs.Glob(os.DirFS(dir), wildcardsName+"/*/*") // the pattern is well formed
	for _, entry := range found {
		if err := os.Symlink(entry, filepath.Join(dir, path.Base(entry))); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

package launch

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var archiveEnding = regexp.MustCompile(`(?i)\.(tar\.gz|tgz|tar|zip)$`)

// FileFrom names a file as `weft run` does: by its base name, less the ending if it is an archive. From is a file:// URL on the nodes, an
// hdfs:// URL, which is ReadOnly, or else a path here, whose upload gives the SHA256, Size, Executable and ModTime that are left out.
func FileFrom(from string, archive bool) (File, error) {
	file := File{Name: filepath.Base(from), Archive: archive}
	if strings.HasPrefix(from, "file://") {
		source, err := url.Parse(from)
		if err != nil || source.Host != "" || source.Path == "" || strings.ContainsAny(from, "?#") {
			return File{}, fmt.Errorf("%q is not file:// and then an absolute path, such as file:///data/set.zip; write %%, ? and # as %%25, %%3F and %%23", from)
		}
		file.Name, file.Source = path.Base(source.Path), from
	}
	if strings.HasPrefix(from, "hdfs://") {
		source, err := url.Parse(from)
		if err != nil || source.User != nil || strings.Trim(source.Path, "/") == "" || strings.ContainsAny(from, "?#") {
			return File{}, fmt.Errorf("%q is not like hdfs://namenode:8020/data/set.zip, or hdfs:///data/set.zip for the default file system; write %%, ? and # as %%25, %%3F and %%23", from)
		}
		file.Name, file.Source, file.ReadOnly = path.Base(source.Path), from, true
	}
	if folder := archiveEnding.ReplaceAllString(file.Name, ""); archive && folder != "" {
		file.Name = folder
	}
	return file, nil
}

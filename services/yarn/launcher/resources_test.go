package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

func resourceAt(path string, kind hadooppb.LocalResource_Type) *hadooppb.LocalResource {
	return &hadooppb.LocalResource{Url: &hadooppb.LocalResource_URL{Scheme: new("file"), Path: &path}, Type: &kind}
}

func TestOnlyArchivesWithAKnownEndingAreUnpacked(t *testing.T) {
	for path, want := range map[string]bool{"/a b/#1.ZIP": true, "/x.tar.gz": true, "/x.txt": false} {
		archive, _ := file("n", resourceAt(path, hadooppb.LocalResource_ARCHIVE))
		pattern, _ := file("n", resourceAt(path, hadooppb.LocalResource_PATTERN))
		plain, _ := file("n", resourceAt(path, hadooppb.LocalResource_FILE))
		if archive.GetArchive() != want || pattern.GetArchive() != want || pattern.GetPattern() != "" || plain.GetArchive() || strings.ContainsAny(archive.GetSource(), " #") {
			t.Errorf("%s gives %v, %v and %v", path, archive, pattern, plain)
		}
	}
}

func TestAPatternIsKeptOnlyIfGoReadsItAsJavaDoes(t *testing.T) {
	for pattern, same := range map[string]bool{
		`(?:classes/|lib/).*`: true, `(?i)[^]a-c\[]+&&\Q[[\1\E|x\\1`: true, `[(?U]`: true,
		`(?!a).*`: false, `a*+`: false, `(a)\1`: false, `\12`: false, `[a-z&&b]`: false, `[a[b]]`: false, `[[:alpha:]]`: false, `(?iU)a*`: false, `\v`: false,
	} {
		r := resourceAt("/job.jar", hadooppb.LocalResource_PATTERN)
		r.Pattern = &pattern
		f, err := file("job.jar", r)
		if same && f.GetPattern() != pattern || !same && (err == nil || !strings.Contains(err.Error(), "mapreduce.job.jar.unpack.pattern")) {
			t.Errorf("%s gives %v, %v", pattern, f, err)
		}
	}
}

func TestWhatAWildcardsFolderHoldsIsLinkedIntoTheContainers(t *testing.T) {
	f, _ := file("libjars/*", resourceAt("/staging/libjars", hadooppb.LocalResource_FILE))
	dir := t.TempDir()
	write := func(text string, path ...string) error {
		return os.WriteFile(filepath.Join(path...), []byte(text), 0o600)
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, f.GetName()), 0o700),
		write("a", dir, f.GetName(), "a.jar"), write("b", dir, f.GetName(), "b.jar"), write("named", dir, "b.jar")); err != nil {
		t.Fatal(err)
	}
	if stdout, stderr, _, err := run(t, dir, nil, "cat *.jar"); stdout != "anamed" {
		t.Errorf("got %q, %q, %v", stdout, stderr, err)
	}
}

func TestAResourceOnHDFSKeepsItsNameNodeAndItsTime(t *testing.T) {
	for want, from := range map[string]*hadooppb.LocalResource_URL{
		"hdfs://nn:9000/a%20b": {Host: new("nn"), Port: new(int32(9000))}, "hdfs://service/a%20b": {Host: new("service"), Port: new(int32(-1))}, "hdfs:///a%20b": {},
	} {
		from.Scheme, from.Path = new("hdfs"), new("/a b")
		f, err := file("n", &hadooppb.LocalResource{Url: from, Timestamp: new(int64(1001))})
		if f.GetSource() != want || f.GetSourceModifiedAt().AsTime().UnixMilli() != 1001 || !f.GetReadOnly() {
			t.Errorf("got %v, %v, want %s", f, err, want)
		}
	}
}

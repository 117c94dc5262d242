package check_test

import (
	"fmt"
	"testing"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/shared/apierr"
)

// process tries what a launch and an instance have alike, but for the command.
func (r rule) process(under string) {
	r.t.Helper()
	r.accepts(`"env": {"a.b": ""}`, `"cwd": "/a"`, `"outputs": ["out/**/*.csv", "{a,b}"]`)
	for _, name := range []string{``, `A=B`, `A\u0000`} {
		r.refuses(`"env": {"`+name+`": "1"}`, under+"env", "not a name for a variable")
	}
	r.refuses(`"env": {"A": "\u0000"}`, under+"env.A", "NUL")
	r.refuses(`"cwd": "a"`, under+"cwd", "absolute path")
	r.refuses(`"cwd": "/a\u0000"`, under+"cwd", "NUL")
	for _, pattern := range []string{"", "/a", "../a", "a/../../b", "a["} {
		r.refuses(`"outputs": ["a", "`+pattern+`"]`, under+"outputs[1]", "inside the container's folder")
	}
	r.items(apitest.Stated(r.t, "Patterns in", 0), under+"outputs", `"outputs": [%s]`, `"o%d"`)
}

func TestLaunch(t *testing.T) {
	r := ruleOf(t, check.Launch)
	r.accepts(`"command": ["a", ""]`)
	r.refuses(``, "command", "is required")
	r.refuses(`"command": [""]`, "command[0]", "must name a program")
	r.refuses(`"command": ["a", "b\u0000"]`, "command[1]", "NUL")
	apitest.WantLimit(t, apitest.Stated(t, "A launch", 0), apierr.Limit, "", func(n int) error {
		return check.Launch(apitest.Padded(n, func(text string) *weftv1.Launch { return &weftv1.Launch{Command: []string{text}} }))
	})

	r = r.within(`"command": ["a"], %s`)
	r.process("")
	r.accepts(`"image": "registry.test:5000/a/b_c-d:3.13@sha256:0f"`, `"image": "`+apitest.Text(512)+`"`)
	for _, image := range []string{"--privileged", "a b", `a\n`, apitest.Text(513)} {
		r.refuses(`"image": "`+image+`"`, "image", "not the name of an image")
	}
}

func TestInstance(t *testing.T) {
	const at = "asks[0].instances[0]"
	ask := ruleOf(t, check.Allocate).within(`"asks": [{"id": 1, "count": 1, %s}]`)
	ask.refuses(`"launch": {"command": ["a"]}, "instances": [{"outputs": ["a"]}]`, at+".outputs", "which has none")
	r := ask.within(`"launch": {"command": ["a"], "outputs": ["a"]}, "instances": [{%s}]`)
	r.accepts(``)
	r.refuses(`"command": [""]`, at+".command[0]", "must name a program")
	r.process(at + ".")
	apitest.WantLimit(t, apitest.Stated(t, "A launch", 0), apierr.Limit, at, func(n int) error {
		instance := apitest.Padded(n, func(text string) *weftv1.Instance { return &weftv1.Instance{Command: []string{text}} })
		return check.Allocate(&journalpb.Allocate{Asks: []*weftv1.Ask{
			{Id: 1, Count: 1, Launch: &weftv1.Launch{Command: []string{"a"}}, Instances: []*weftv1.Instance{instance}},
		}})
	})
}

func TestFilesOfALaunch(t *testing.T) {
	r := ruleOf(t, check.Launch).within(`"command": ["a"], "files": [{"name": "a/b", "source": "file:///a"}, {%s}]`)
	r.refuses(`"name": "c"`, "files[1].sha256", "64 lower-case")
	r.refuses(`"name": "c", "source": "file:///a", "size": 1`, "files[1].source", "leave out sha256 and size")
	r.refuses(`"name": "c\u0000", "source": "file:///a"`, "files[1].name", "NUL")
	r.refuses(`"name": "c", "source": "file:///a%00"`, "files[1].source", "NUL")
	r.refuses(`"name": "c", "source": "hdfs:///a", "pattern": "a"`, "files[1].pattern", "only for an archive")
	r.refuses(`"name": "c", "source": "hdfs://n/a", "archive": true, "pattern": "("`, "files[1].pattern", "RE2")
	r.refuses(`"name": "c", "source_modified_at": "2020-01-01T00:00:00Z"`, "files[1].source_modified_at", "needs a source")
	for _, source := range []string{"/a", "hdfs://n", "hdfs://bo@n/a", "s3://a/b", "file://host/a", "file:a", "file:///a?b", "file:///a#b", "file:///50%"} {
		r.refuses(`"name": "c", "source": "`+source+`"`, "files[1].source", "must be like file:///")
	}

	r = r.within(`"sha256": "` + someHash + `", %s`)
	r.from(0, "files[1].size", `"name": "c", "size": %d`)
	r.refuses(`"name": "c", "source": "file:///a"`, "files[1].source", "leave out sha256 and size")
	r.refuses(`"name": "./a//b"`, "files[1].name", "name of an earlier file")
	r.refuses(`"name": "c\u0000"`, "files[1].name", "NUL")
	for _, name := range []string{"", ".", "a/..", "/a", "../a", "a/../../b"} {
		r.refuses(`"name": "`+name+`"`, "files[1].name", fmt.Sprintf("inside the container's folder, not %q", name))
	}

	err := check.Launch(&weftv1.Launch{Command: []string{"a"}, Files: []*weftv1.File{{Name: new("a"), Sha256: &someHash, ModifiedAt: year10000()}}})
	apitest.WantRefusal(t, err, apierr.Invalid, "files[0].modified_at", "year 1 to 9999")
}

func TestSourcePathUndoesEscapes(t *testing.T) {
	if path, err := check.Source("file:///data/50%25%3F.csv"); err != nil || path.Path != "/data/50%?.csv" {
		t.Errorf("got %q, %v", path, err)
	}
}

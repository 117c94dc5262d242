package yamlfile_test

import (
	"bytes"
	"os"
	"reflect"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
)

// FuzzDecode wants a file to mean the same when it is saved on Windows.
func FuzzDecode(f *testing.F) {
	type document struct {
		Name  string
		Count yamlfile.At[int32]
		Share float64
		On    *bool
		Wait  time.Duration
		Size  yamlfile.Size
		Env   map[string]string
		Parts []document
	}
	fuzztest.Files(f, "a.yaml", []string{
		"name: 1.10\ncount: 3\nshare: 0.5\non: yes\nwait: 1m30s\nsize: {memory: 1G, vcores: .5, gpu: 1}\nenv:\n  A: |\n    b\n",
		"parts:\n  - &a {name: x}\n  - <<: *a\n    count: 1\n---\n", "parts: &a [{parts: *a}]", "&a {<<: *a}", "nam: !x y", "\tname",
	}, func(t *testing.T, path string) error {
		t.Helper()
		var clean, saved document
		if err := yamlfile.Load(path, &clean); err != nil {
			return err
		}
		if text, _ := os.ReadFile(path); utf8.Valid(text) && !bytes.ContainsAny(text, "\r\ufeff") {
			err := yamlfile.Decode(path, append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), &saved)
			if err != nil || !reflect.DeepEqual(clean, saved) {
				t.Fatalf("it reads as %+v, and with a byte order mark and CRLF as %+v, %v", clean, saved, err)
			}
		}
		return nil
	})
}

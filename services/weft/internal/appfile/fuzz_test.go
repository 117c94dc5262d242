package appfile

import (
	"testing"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
)

// FuzzApplicationFile wants a file that is taken to have a master that can start, and to do for an unmanaged one too.
func FuzzApplicationFile(f *testing.F) {
	seeds := append(fuzztest.Read(f, "../../../../docs/examples/wordcount/*.yaml"),
		"name: a\ntags: [b]\nmax_attempts: 3\nmax_lifetime: 1h\nmaster: {command: [a], env: {A: b}, files: [app.yaml], resources: {gpu: 1}}")
	fuzztest.Files(f, "app.yaml", seeds, func(t *testing.T, path string) error {
		t.Helper()
		file, err := Load(path, false)
		if err != nil {
			return err
		}
		s := file.submission
		if _, err := Load(path, true); err != nil || s.Master.Launch.Command[0] == "" || s.Master.Resources.Memory <= 0 || !utf8.ValidString(s.Name) {
			t.Fatalf("took %+v with %+v, and unmanaged it gives %v", s, s.Master, err)
		}
		return nil
	})
}

package textfile_test

import (
	"io"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config/textfile"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"":                       "",
		"\ufeffa\r\n":            "a\r\n",
		"\xff\xfe\xe9\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n": "é\n",
		"\ufeffcaf\xe9":          "caf\xe9", // a file's name need not be UTF-8
	} {
		if got, err := io.ReadAll(textfile.Decode(strings.NewReader(saved))); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

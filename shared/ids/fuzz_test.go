package ids_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/ids"
)

func FuzzIDs(f *testing.F) {
	for _, seed := range []string{
		"application_1700000000000_0007", "appattempt_1_2_3", "container_1_0007_01_000005", "container_e02_1_2_3_4",
		"container_1_1_1_" + strings.Repeat("0", 200), "application_1_99999999999",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readsBack(t, text, ids.ParseApp)
		readsBack(t, text, ids.ParseAttempt)
		readsBack(t, text, ids.ParseContainer)
	})
}

func readsBack[T interface {
	comparable
	fmt.Stringer
}](t *testing.T, text string, parse func(string) (T, error),
) {
	t.Helper()
	id, err := parse(text)
	if err != nil {
		return
	}
	if again, err := parse(id.String()); again != id || err != nil || len(text) > 128 {
		t.Fatalf("%q reads as %v, and that as %v, %v", text, id, again, err)
	}
}

func FuzzTokens(f *testing.F) {
	for _, seed := range []string{"ann", "first.last", "first=2Elast", "a=2e", "%41", "* >", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token := ids.Token(text)
		if name, _ := ids.ParseToken[string](token); name != text || strings.ContainsAny(token, ".*>/ \t\r\n") {
			t.Fatalf("the name %q has the token %q, which reads as %q", text, token, name)
		}
		if name, err := ids.ParseToken[string](text); err == nil && ids.Token(name) != text {
			t.Fatalf("%q is a second token for %q", text, name)
		}
	})
}

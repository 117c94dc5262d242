package appmaster

import (
	"errors"
	"testing"

	"github.com/weftrm/weft/shared/apierr"
)

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"0.3.2", "4294967296.0.0", "1.2.3.4", "01.2.3", "-1.0.0", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cursor, err := parseCursor("cursor", text)
		if e, ok := errors.AsType[*apierr.Error](err); err != nil && (!ok || e.Field != "cursor") || err == nil && formatCursor(cursor) != text {
			t.Fatalf("%q reads as %v, %v", text, cursor, err)
		}
	})
}

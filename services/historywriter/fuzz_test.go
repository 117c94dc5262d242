package historywriter

import "testing"

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"0-0.0.0.0000000000000000", "7-1.20.3.00000000deadbeef", "7-1.20.-3.00000000deadbeef", "-1", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCursor(text); err == nil && c.String() != text {
			t.Fatalf("%q reads as %v", text, c)
		}
	})
}

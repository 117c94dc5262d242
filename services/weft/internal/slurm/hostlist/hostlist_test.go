package hostlist

import (
	"slices"
	"strings"
	"testing"
)

func TestListsExpandAndCompress(t *testing.T) {
	for list, hosts := range map[string]string{
		"":                 "",
		"a[01-02],b":       "a01 a02 b",
		"a[1-2],b,a4":      "a1 a2 b a4",
		"n[9-11,007,3]":    "n9 n10 n11 n007 n3",
		"r1n[1-2],r2n1,r2": "r1n1 r1n2 r2n1 r2",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != hosts {
			t.Errorf("%q expands to %q, %v; want %q", list, got, err, hosts)
		}
		if got := Compress(strings.Fields(hosts)); got != list {
			t.Errorf("%q compresses to %q; want %q", hosts, got, list)
		}
	}
	for _, list := range []string{"a[", "a]", "a[]", "a[2-1]", "a[x]", "a[1-999][1-999]"} {
		if got, err := Expand(list); err == nil {
			t.Errorf("%q expands to %d names; want an error", list, len(got))
		}
	}
}

func FuzzCompressKeepsEveryName(f *testing.F) {
	f.Add("r[1-2]n[08-11].lab,x 7,8")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := Expand(list)
		if again, againErr := Expand(Compress(hosts)); err == nil && (againErr != nil || !slices.Equal(again, hosts)) {
			t.Errorf("%q is %q, and after compression %q, %v", list, hosts, again, againErr)
		}
	})
}

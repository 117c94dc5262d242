package cli

import (
	"maps"
	"strconv"
	"strings"
	"testing"
)

// FuzzPairs wants the value of --attribute or --resource to mean the same when it is written out again,
// or to be refused under its flag's name.
func FuzzPairs(f *testing.F) {
	for _, seed := range []string{"disk=ssd", " GPU = 1", "a!=b", "a=b,c=d", "memory=1", "=\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		labels := func(pairs []string) (map[string]string, error) { return ParseLabels("", "attribute", pairs) }
		pairReadsBack(t, "--attribute", text, labels, func(value string) string { return value })
		pairReadsBack(t, "--resource", text, ParseCounted, func(n int64) string { return strconv.FormatInt(n, 10) })
	})
}

func pairReadsBack[V comparable](t *testing.T, flag, text string, parse func([]string) (map[string]V, error), format func(V) string) {
	t.Helper()
	pairs, err := parse([]string{text})
	if err != nil && !strings.HasPrefix(err.Error(), flag) {
		t.Fatalf("%q gives %v", text, err)
	}
	for key, value := range pairs {
		if again, err := parse([]string{key + "=" + format(value)}); !maps.Equal(pairs, again) {
			t.Fatalf("%q reads as %v, and that as %v, %v", text, pairs, again, err)
		}
	}
}

package clusterdir_test

import (
	"strings"
	"testing"

	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// FuzzAddress wants an address to read back, and to stay one word in a list of URLs and in nats.conf.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"A.example:4222", "127.0.0.1", "[::1]:1", "::1", "0.0.0.0", "a:0", `a":1`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := clusterdir.ParseAddress(text)
		if err != nil {
			return
		}
		if again, err := clusterdir.ParseAddress(address.String()); again != address || strings.ContainsAny(address.String(), "\"',/@$ \n") {
			t.Fatalf("%q reads as %v, and that as %v, %v", text, address, again, err)
		}
	})
}

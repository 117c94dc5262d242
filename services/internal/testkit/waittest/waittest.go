// Package waittest lets a test wait for what the kernel does not announce.
package waittest

import (
	"testing"
	"time"
)

// Until fails the test unless ok comes true within a minute.
func Until(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

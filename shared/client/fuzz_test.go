package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzClientFile(f *testing.F) {
	for _, seed := range []string{"url: nats://127.0.0.1:4222\ncreds: a.creds\nca: /ca.pem", "url: &a x\ncreds: *a", "url: [a]", ""} {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), "client.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := readConfig(path)
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Fatalf("the error does not name the file: %v", err)
		}
		if err == nil && (config.URL == "" || !filepath.IsAbs(config.Creds) || config.CA != "" && !filepath.IsAbs(config.CA)) {
			t.Fatalf("took %+v", config)
		}
	})
}

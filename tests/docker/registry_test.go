//go:build docker

package docker

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"testing"
)

// serveImage starts a registry on loopback, where Docker needs no TLS, and returns its address. It has an image of
// one layer under every name but "missing", and never answers for "slow".
func serveImage(t *testing.T, layerFile, user, password string) string {
	t.Helper()
	layer, err := os.ReadFile(layerFile)
	if err != nil {
		t.Fatal(err)
	}
	const family = "application/vnd.docker."
	blobs := map[string][]byte{}
	add := func(blob []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(blob))
		blobs[digest] = blob
		return digest
	}
	describe := func(kind string, blob []byte) string {
		return fmt.Sprintf(`{"mediaType": %q, "size": %d, "digest": %q}`, family+kind, len(blob), add(blob))
	}
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {}, "rootfs": {"type": "layers", "diff_ids": [%q]}}`, runtime.GOARCH, add(layer))
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`,
		family+"distribution.manifest.v2+json", describe("container.image.v1+json", config), describe("image.rootfs.diff.tar", layer))

	routes := http.NewServeMux()
	routes.HandleFunc("/v2/{$}", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/v2/{name}/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(blobs[r.PathValue("digest")]) })
	routes.HandleFunc("/v2/{name}/manifests/{tag}", func(w http.ResponseWriter, r *http.Request) {
		switch r.PathValue("name") {
		case "slow":
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		case "missing":
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}`)
		default:
			w.Header().Set("Content-Type", family+"distribution.manifest.v2+json")
			fmt.Fprint(w, manifest)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, secret, _ := r.BasicAuth(); name != user || secret != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

package web

import (
	"crypto/tls"
	_ "embed"
	"net/http"
	"net/url"
	"strings"

	"github.com/klauspost/compress/gzhttp"

	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/services/web/internal/api"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/services/web/internal/yarn"
	"github.com/weftrm/weft/services/web/pages"
)

//go:embed openapi.yaml
var description []byte

var safeHeaders = map[string]string{
	"Content-Security-Policy":      "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "no-referrer",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// handler lets any site link to the pages, which hold no data. All data is behind the gate.
func (s *Service) handler(entrance *gate.Gate, secure *tls.Config) http.Handler {
	open := http.NewServeMux()
	open.Handle("GET /", pages.Handler())
	open.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(description) // it fails only if the caller has gone
	})

	mux := http.NewServeMux()
	mux.Handle("/", open)
	mux.Handle("/api/", entrance.Guard(api.Routes(s.config.Yarn), api.Failure))
	mux.Handle("/ws/", entrance.Guard(yarn.Routes(s.url, s.config.Yarn), yarn.Failure))
	compressed, ours := gzhttp.GzipHandler(mux), s.ownHosts(secure)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safeHeaders {
			w.Header().Set(name, value)
		}
		if !ours((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "The Host header is not a name of this server. Use the link from `weft ui`, or set web.url.", http.StatusForbidden)
			return
		}
		compressed.ServeHTTP(w, r)
	})
}

// ownHosts keeps out a site that has pointed its own name at this address. Any port will do, as through a tunnel.
func (s *Service) ownHosts(secure *tls.Config) func(name string) bool {
	public, _ := url.Parse(s.url) // it was checked with the settings
	return func(name string) bool {
		return certs.Loopback(name) || strings.EqualFold(name, public.Hostname()) ||
			secure != nil && secure.Certificates[0].Leaf.VerifyHostname(name) == nil
	}
}

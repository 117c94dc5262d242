// Package proxy owns the way from a browser to a master's own pages, as YARN's web proxy does. Spark
// serves its pages only to that proxy's address, and sends everybody else there.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	answerTime = time.Minute // for a master to start its reply

	// viewer is YARN's name for somebody who has not signed in. Given no name, Spark skips its own ACLs.
	viewer = "proxy-user=dr.who"

	pagesPath    = "/proxy/"
	redirectPath = "/proxy/redirect/"
)

type proxy struct {
	target    func(context.Context, ids.App) (*url.URL, error)
	transport http.RoundTripper
	log       *zap.Logger
}

// New serves GET and HEAD under /proxy/APP/ and /proxy/redirect/APP/. target returns the URL that an
// application's master has registered; its error is shown to the viewer. What is under /ws/ and /webhdfs/ goes to services.
func New(cfg config.Yarn, target func(ctx context.Context, app ids.App) (*url.URL, error), services http.Handler, log *zap.Logger) http.Handler {
	// With no connection kept, the handler has nothing to close.
	transport := &http.Transport{
		DialContext: dialer{cfg}.dial, DisableKeepAlives: true, TLSHandshakeTimeout: dialTime, ResponseHeaderTimeout: answerTime,
	}
	p := &proxy{target, transport, log}
	mux := http.NewServeMux()
	mux.Handle("/ws/", services)
	mux.Handle("/webhdfs/", services)
	mux.HandleFunc("GET "+pagesPath+"{app}/", p.forward)
	mux.HandleFunc("GET "+redirectPath+"{app}/", func(w http.ResponseWriter, r *http.Request) {
		to := pagesPath + strings.TrimPrefix(r.URL.RequestURI(), redirectPath)
		http.Redirect(w, r, to, http.StatusFound) //nolint:gosec // it starts with pagesPath, so it stays on this host
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Any site can point a name of its own at this address, and would then read these pages as its own.
		name := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(name); err != nil && !strings.EqualFold(name, cfg.Host) && !certs.Loopback(name) {
			http.Error(w, fmt.Sprintf("this proxy is %s, not %.80q", cfg.Host, name), http.StatusMisdirectedRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request) {
	app, err := ids.ParseApp(r.PathValue("app"))
	var master *url.URL
	if err == nil {
		master, err = p.target(r.Context(), app)
	}
	if errors.Is(err, apierr.Unavailable) {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	base := pagesPath + r.PathValue("app")
	http.StripPrefix(base, &httputil.ReverseProxy{
		Transport: p.transport,
		ErrorLog:  zap.NewStdLog(p.log),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(master)
			if r.In.URL.Path == "/" { // it may name a page, not a folder
				r.Out.URL.Path, r.Out.URL.RawPath = master.Path, master.RawPath
			}
			// A master is a user's program, and a browser sends a host's cookies to all of its ports.
			r.Out.Header.Set("Cookie", viewer)
			for _, name := range []string{"Authorization", "Connection", "Upgrade"} {
				r.Out.Header.Del(name)
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header.Del("Set-Cookie")
			return relocate(reply, master, base)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, fmt.Sprintf("cannot show the pages of %s at %s: %v", app, master.Redacted(), err), http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}

// relocate makes a redirect to one of the master's own pages lead through the proxy.
func relocate(reply *http.Response, master *url.URL, base string) error {
	to, _ := reply.Location() // nil if there is none that a browser could follow
	switch {
	case to == nil:
		return nil
	case strings.HasPrefix(to.Path, redirectPath): // which would lead back here without end
		return errors.New("the master does not take this gateway for its proxy; " +
			"yarn.web-proxy.address in its yarn-site.xml must name the address from which the gateway connects")
	case !strings.EqualFold(to.Host, master.Host):
		return nil
	}
	path := to.EscapedPath()
	for _, root := range []string{base, strings.TrimSuffix(master.EscapedPath(), "/")} {
		if rest, ok := strings.CutPrefix(path, root); ok && (rest == "" || rest[0] == '/') {
			tail := url.URL{RawQuery: to.RawQuery, Fragment: to.Fragment}
			reply.Header.Set("Location", base+"/"+strings.TrimPrefix(rest, "/")+tail.String())
			return nil
		}
	}
	reply.Header.Set("Location", to.String()) // it is outside what the master registered
	return nil
}

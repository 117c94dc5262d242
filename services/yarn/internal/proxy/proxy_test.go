package proxy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const base = "/proxy/application_1_0001"

// start returns the proxy of a master that has registered a path of its own server.
func start(t *testing.T, path string, pages http.HandlerFunc) http.Handler {
	master := httptest.NewServer(pages)
	t.Cleanup(master.Close)
	return New(config.Yarn{Host: "gw.example", Listen: "127.0.0.1"}, func(_ context.Context, app ids.App) (*url.URL, error) {
		switch app.Number {
		case 1:
			return url.Parse(master.URL + path)
		case 2:
			return nil, apierr.New(apierr.Unavailable, "", "no answer")
		}
		return nil, apierr.New(apierr.NotFound, "", "<b>no such application</b>")
	}, http.NotFoundHandler(), zap.NewNop())
}

func call(proxy http.Handler, method, hostName, path string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Host = hostName
	request.Header.Set("Authorization", "Bearer secret")
	request.Header.Set("Cookie", "session=secret; proxy-user=admin")
	proxy.ServeHTTP(reply, request)
	return reply
}

func TestAMasterSeesThePathAndNothingOfTheViewer(t *testing.T) {
	for _, c := range []struct{ registered, asked, want string }{
		{"", "/", "/"},
		{"", "/jobs/job/?id=1", "/jobs/job/?id=1"},
		{"/", "/a%2Fb%20c", "/a%2Fb%20c"},
		{"/ui", "/", "/ui"},
		{"/ui/", "/static/a.js", "/ui/static/a.js"},
	} {
		proxy := start(t, c.registered, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Set-Cookie", "session=planted")
			fmt.Fprint(w, r.RequestURI, r.Header["Authorization"], r.Header["Cookie"]) //nolint:gosec // no browser reads it
		})
		reply := call(proxy, http.MethodGet, "gw.example:8089", base+c.asked)
		if got := reply.Body.String(); got != c.want+"[] [proxy-user=dr.who]" || reply.Header().Get("Set-Cookie") != "" {
			t.Errorf("%+v: got %q and %v", c, got, reply.Header())
		}
	}
}

// No redirect is followed.
func TestRedirectsToAMastersPagesLeadThroughTheProxy(t *testing.T) {
	for _, c := range []struct{ registered, sent, want string }{
		{"", "http://SELF/jobs/?a=1#b", base + "/jobs/?a=1#b"},
		{"", "http://SELF", base + "/"},
		{"", "/jobs/", base + "/jobs/"},
		{"", "jobs/", base + "/stages/jobs/"},
		{"", base + "/jobs/", base + "/jobs/"},
		{"/ui", "/ui/jobs/", base + "/jobs/"},
		{"", "https://history.example/jobs/", "https://history.example/jobs/"},
	} {
		proxy := start(t, c.registered, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", strings.ReplaceAll(c.sent, "SELF", r.Host))
			w.WriteHeader(http.StatusFound)
		})
		if got := call(proxy, http.MethodGet, "localhost", base+"/stages/").Header().Get("Location"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWhatIsNotAPageSaysWhy(t *testing.T) {
	proxy := start(t, "", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stranger" { // as Spark does to all but its proxy
			http.Redirect(w, r, "http://gw.example:8089/proxy/redirect/application_1_0001/stranger", http.StatusFound)
		}
	})
	for _, c := range []struct {
		method, host, path string
		status             int
		text               string
	}{
		{"HEAD", "[::1]:8089", base + "/", 200, ""},
		{"GET", "192.0.2.1", base + "/", 200, ""},
		{"GET", "GW.example", "/proxy/redirect/application_1_0001/jobs/?id=1", 302, `"` + base + `/jobs/?id=1"`},
		{"GET", "other.example", base + "/", 421, "this proxy is gw.example"},
		{"GET", "other.example", "/webhdfs/v1/logs", 421, "this proxy is gw.example"},
		{"POST", "localhost", base + "/", 405, ""},
		{"GET", "localhost", base + "/stranger", 502, "yarn.web-proxy.address"},
		{"GET", "localhost", "/proxy/application_1_0002/", 502, "no answer"},
		{"GET", "localhost", "/proxy/application_1_0003/", 404, "<b>no such application</b>"},
		{"GET", "localhost", "/proxy/job_1/", 404, "job_1"},
	} {
		reply := call(proxy, c.method, c.host, c.path)
		plain := strings.HasPrefix(reply.Header().Get("Content-Type"), "text/plain")
		if reply.Code != c.status || !strings.Contains(reply.Body.String(), c.text) || c.status >= 400 && !plain {
			t.Errorf("%+v: got %d, %v, %q", c, reply.Code, reply.Header(), reply.Body)
		}
	}
}

// These addresses are only compared. Nothing connects to them.
func TestOnlyAllowedAddressesAreChosen(t *testing.T) {
	d := dialer{config.Yarn{Networks: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}}
	own := []net.Addr{&net.IPNet{IP: net.ParseIP("198.51.100.7"), Mask: net.CIDRMask(24, 32)}}
	for resolved, want := range map[string]string{
		"192.0.2.1":                    "[192.0.2.1] <nil>",
		"203.0.113.1 ::ffff:192.0.2.1": "[192.0.2.1] <nil>",
		"198.51.100.7":                 "[127.0.0.1] <nil>",
		"198.51.100.8":                 "[] [198.51.100.8] is outside yarn.networks",
	} {
		var found []netip.Addr
		for address := range strings.FieldsSeq(resolved) {
			found = append(found, netip.MustParseAddr(address))
		}
		if got := fmt.Sprint(d.choose(found, own)); got != want {
			t.Errorf("%s: got %s", resolved, got)
		}
	}
}

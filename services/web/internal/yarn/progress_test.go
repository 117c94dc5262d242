package yarn

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func TestProgressIsAHadoopMastersWordOrElseTheShareThatHasEnded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"application_1_0001": 0.75}`)
	}))
	defer server.Close()
	gateway := config.Yarn{Host: "127.0.0.1", ProxyPort: server.Listener.Addr().(*net.TCPAddr).Port}
	describe := func(number int32, state status.App, granted int64) appInfo {
		app := client.AppSummary{ID: ids.App{Cluster: 1, Number: number}, State: state, Running: 2, Pending: 4}
		app.Usage = client.Usage{PreemptedContainers: 1, Locality: []client.LocalityCount{{Containers: granted}}}
		return apps{}.describe(app, askGateway(t.Context(), gateway, app))
	}
	for _, c := range []struct {
		got      appInfo
		progress float32
		ui       string
	}{
		{describe(1, status.AppRunning, 5), 75, "ApplicationMaster"},
		{describe(2, status.AppRunning, 5), 25, "ApplicationMaster"},
		{describe(1, status.AppAccepted, 0), 0, "UNASSIGNED"},
		{describe(1, status.AppKilled, 5), 100, "History"},
	} {
		if c.got.Progress != c.progress || c.got.TrackingUI != c.ui {
			t.Errorf("got %+v, want %v and %s", c.got, c.progress, c.ui)
		}
	}
	server.Close()
	if got := describe(1, status.AppRunning, 5).Progress; got != 25 {
		t.Errorf("with the gateway down it is %v", got)
	}
}

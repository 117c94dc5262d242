//go:build lab

package lab

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestACellRunsInJupyterThroughAForwardedPort(t *testing.T) {
	bin := filepath.Join(installed(t, "python"), "bin")
	c := cluster.Shared(t)
	const token = "a-token"
	app := c.Detach("--port", "--memory", "2G", "--env", "BIN="+bin, "--env", "JUPYTER_TOKEN="+token, "--", "sh", "-c",
		`PATH=$BIN:$PATH exec jupyter server --allow-root --ip 127.0.0.1 --port $WEFT_PORT`)
	cluster.Eventually(t, "Jupyter", func() bool { return strings.Contains(c.Run("logs", app).Stderr, "is running at") })
	forward := cluster.Background(t, c.Command("forward", app))
	cluster.Eventually(t, "an address", func() bool { return strings.HasSuffix(forward.SoFar().Stdout, "\n") })
	address := strings.TrimSpace(forward.SoFar().Stdout)

	var kernel struct{ ID string }
	cluster.Eventually(t, "a kernel", func() bool { // it says that it runs just before it listens
		reply, err := http.Post("http://"+address+"/api/kernels?token="+token, "application/json", strings.NewReader("{}"))
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		return json.NewDecoder(reply.Body).Decode(&kernel) == nil && kernel.ID != ""
	})
	socket, err := websocket.Dial("ws://"+address+"/api/kernels/"+kernel.ID+"/channels?token="+token, "", "http://"+address)
	expect.NoError(t, err)
	defer socket.Close()
	expect.NoError(t, socket.SetDeadline(time.Now().Add(cluster.Patience)))
	type object = map[string]any
	expect.NoError(t, websocket.JSON.Send(socket, object{
		"channel": "shell", "parent_header": object{}, "metadata": object{},
		"header":  object{"msg_id": "1", "msg_type": "execute_request", "session": "s", "username": "u", "version": "5.3"},
		"content": object{"code": `import os; os.environ["WEFT_APP_ID"], 6 * 7`, "silent": false},
	}))
	for {
		var message struct {
			Type    string `json:"msg_type"`
			Content struct{ Data map[string]string }
		}
		expect.NoError(t, websocket.JSON.Receive(socket, &message))
		if message.Type == "execute_result" || message.Type == "error" {
			if got, want := message.Content.Data["text/plain"], "('"+app+"', 42)"; got != want {
				t.Errorf("the cell gave %s %q, want %q", message.Type, got, want)
			}
			return
		}
	}
}

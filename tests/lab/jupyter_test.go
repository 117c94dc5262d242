//go:build lab

package lab

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/tutorial"
)

func TestTheTutorialOpensAShellAndRunsACellInJupyter(t *testing.T) {
	port := strconv.Itoa(cluster.FreePort(t))
	reader := tutorial.Open(t, "jupyter.md", tutorial.Options{
		Path:    []string{filepath.Join(installed(t, "python"), "bin")},
		Replace: []string{"8888", port, "--retry 60", "--retry 280"}, // a busy machine may take over a minute to start Jupyter
	})
	reader.Until("weft app kill")
	runCell(t, "127.0.0.1:"+port, reader.Variable("JUPYTER_TOKEN"), reader.Variable("id"))
	reader.Finish()
}

// runCell does what the reader's browser would, and wants the cell to run in the application.
func runCell(t *testing.T, address, token, app string) {
	reply, err := http.Post("http://"+address+"/api/kernels?token="+token, "application/json", strings.NewReader("{}"))
	expect.NoError(t, err)
	defer reply.Body.Close()
	var kernel struct{ ID string }
	expect.NoError(t, json.NewDecoder(reply.Body).Decode(&kernel))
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

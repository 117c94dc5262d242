package api

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestTheGatewayShowsLogsOnlyToThoseWhoMayReadThem(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo", "cy"}, Yarn: &cluster.YarnOptions{Users: []string{"ann", "bo"}}})
	c.MustRun("--config", c.UserConfig("ann"), "run", "--", "echo", "warp and weft")
	app := cluster.NewestApp(t, c)
	containers := regexp.MustCompile(`container_\w+`).FindAllString(c.MustRun("history", "show", app, "--json"), -1)
	live, folder := "/ws/v1/node/containers/"+containers[len(containers)-1]+"/logs", "/webhdfs/v1/logs/ann/bucket-logs-tfile/0001/"+app
	get := func(path string) (int, string) {
		reply, err := http.Get("http://" + c.Gateway.Proxy + path)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body) // a failure leaves it short
		return reply.StatusCode, string(text)
	}
	_, listing := get(folder + "?op=LISTSTATUS&user.name=ann")
	node := regexp.MustCompile(`"pathSuffix":"([^"]+)"`).FindStringSubmatch(listing)
	if node == nil {
		t.Fatalf("the folder is %s", listing)
	}
	file := folder + "/" + node[1]
	for _, want := range []struct {
		path   string
		status int
		text   string
	}{
		{live + "?user.name=ann", 200, `"fileName":"stdout","fileSize":"14"`},
		{live + "/stdout?user.name=ann&size=4", 200, "LogContents:\nwarpEnd"},
		{live + "/stdout?user.name=ann&size=-5", 200, "LogContents:\nweft\nEnd"},
		{live + "/stdout?user.name=ann&size=x", 400, "whole number"},
		{live + "/syslog?user.name=ann", 404, "only stdout and stderr"},
		{live + "?user.name=bo", 403, "AccessControlException"},
		{live + "/stdout?user.name=bo", 403, "AccessControlException"},
		{live + "/stdout?user.name=cy", 403, "yarn.users"},
		{live + "/stdout", 403, "yarn.users"},
		{file + "?op=OPEN&user.name=ann", 200, "warp and weft"},
		{file + "?op=OPEN&user.name=bo", 403, "AccessControlException"},
		{file + "?op=OPEN&user.name=ann&offset=-1", 400, "outside the file"},
		{file + "?op=GETXATTRS&user.name=ann", 400, "GETXATTRS"},
		{folder + "/none?op=OPEN&user.name=ann", 404, "FileNotFoundException"},
		{"/webhdfs/v1/user?op=LISTSTATUS&user.name=ann", 404, "only the logs"},
	} {
		if status, text := get(want.path); status != want.status || !strings.Contains(text, want.text) {
			t.Errorf("%+v: got %d, %q", want, status, text)
		}
	}
}

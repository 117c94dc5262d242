package cluster

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

var monitorLine = regexp.MustCompile(`serving health and metrics \{"url": "([^"]+)"`)

// MonitorURL waits until a process's log says where its latest run answers.
func MonitorURL(t *testing.T, log func() string) string {
	t.Helper()
	Eventually(t, "the monitor's address", func() bool { return monitorLine.MatchString(log()) })
	all := monitorLine.FindAllStringSubmatch(log(), -1)
	return all[len(all)-1][1]
}

// HTTPGet returns a reply, whatever its status.
func HTTPGet(t *testing.T, url string) (status int, body string) {
	t.Helper()
	reply, err := http.Get(url) //nolint:gosec // it is that of a process of this test
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply.StatusCode, string(text)
}

// AwaitAnswer waits until a URL answers with a status, and with some text in its body.
func AwaitAnswer(t *testing.T, url string, status int, text string) {
	t.Helper()
	Eventually(t, url+" to say "+text, func() bool {
		got, body := HTTPGet(t, url)
		return got == status && strings.Contains(body, text)
	})
}

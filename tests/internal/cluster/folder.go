package cluster

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// RunWeft runs a weft command that knows of no cluster.
func RunWeft(t *testing.T, args ...string) Result {
	t.Helper()
	return Run(t, Command(t, args...))
}

// MustInit makes a cluster on a free port, unless the flags name its servers.
func MustInit(t *testing.T, flags ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if !strings.Contains(strings.Join(flags, " "), "--servers") {
		flags = append(flags, "--port", strconv.Itoa(FreePort(t)))
	}
	if result := RunWeft(t, append([]string{"init", "--dir", dir}, flags...)...); result.Status != 0 {
		t.Fatalf("weft init %q: %+v", flags, result)
	}
	return dir
}

// Unstarted returns the cluster.yaml of a cluster whose NATS never runs.
func Unstarted(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if r := Run(t, Command(t, "init", "--dir", dir, "--port", strconv.Itoa(FreePort(t)))); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	return filepath.Join(dir, "cluster.yaml")
}

// RunCreds runs `weft creds` on a cluster's folder.
func RunCreds(t *testing.T, dir string, args ...string) Result {
	t.Helper()
	return RunWeft(t, append([]string{"creds", "--dir", dir}, args...)...)
}

// MustCreds returns what the command printed, which for add is the file to hand out.
func MustCreds(t *testing.T, dir string, args ...string) string {
	t.Helper()
	result := RunCreds(t, dir, args...)
	if result.Status != 0 {
		t.Fatalf("weft creds %q: %+v", args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// AdminOf returns the name of the user who made a cluster.
func AdminOf(t *testing.T, c *Cluster) string {
	t.Helper()
	return ReportOf[[]struct{ Name string }](t, c, "creds", "list")[0].Name
}

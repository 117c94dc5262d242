package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// FileStream holds users' files, unless they are in S3.
const FileStream = "WEFT_BLOBS"

// Held returns what a stream holds now.
func Held(t testing.TB, js jetstream.JetStream, name string) jetstream.StreamState {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return stream.CachedInfo().State
}

// BackupReport is what `weft backup` says of its file.
type BackupReport struct {
	Snapshot uint64 `json:"snapshot"`
	Batches  int    `json:"batches"`
	Records  int    `json:"history_records"`
}

// BackUp makes a backup, and returns its path.
func BackUp(t *testing.T, c *Cluster, flags ...string) (string, BackupReport) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "a backup")
	return file, ReportOf[BackupReport](t, c, append([]string{"backup", file}, flags...)...)
}

// LoseStores is the disaster: the central processes die, and NATS's disks with them. Nodes go on.
func LoseStores(t *testing.T, c *Cluster) {
	t.Helper()
	if c.Running(Dev) {
		c.Stop(Dev)
	} else {
		c.Kill(slices.Concat(Services, c.Servers)...)
	}
	RemoveStores(t, c)
}

// RemoveStores deletes the data of every NATS server. They must not be running.
func RemoveStores(t *testing.T, c *Cluster) {
	t.Helper()
	for _, server := range []string{".", "0", "1", "2"} {
		if err := os.RemoveAll(filepath.Join(c.Dir, "nats", server, "jetstream")); err != nil {
			t.Fatal(err)
		}
	}
}

package dev_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weftrm/weft/services/weft/internal/dev"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStartReturnsWithEveryNodeRunningAtItsShare(t *testing.T) {
	// Only a whole start is checked: NATS itself leaks a stream that it is making as it shuts down.
	// Its mirror also outlives it, by one timeout.
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(),
		goleak.IgnoreTopFunction("github.com/nats-io/nats-server/v2/server.(*stream).setupMirrorConsumer.func3"))
	ctx, cancel := context.WithCancel(t.Context())
	cluster, err := dev.Start(ctx, dev.Options{Dir: t.TempDir(), Nodes: 3, Capacity: resource.Size{Memory: resource.GiB}})
	cancel() // it bounds only the start
	must(t, err)
	defer func() { must(t, cluster.Stop()) }()
	c, err := client.Open(t.Context(), cluster.ClientConfig())
	must(t, err)
	defer c.Close()
	nodes, err := c.Nodes(t.Context())
	if err != nil || len(nodes) != 3 {
		t.Fatalf("got %v, %v", nodes, err)
	}
	cores := resource.Cores(max(1000, runtime.NumCPU()*1000/3) + 500)
	for _, node := range nodes {
		if node.State != status.NodeRunning || node.Capacity.Memory != resource.GiB || node.Capacity.VCores != cores {
			t.Errorf("got %+v, want 1 GiB and %v vcores", node, cores)
		}
	}
}

func TestAStartThatFailsSaysWhyAndLetsGoOfTheFolder(t *testing.T) {
	options := dev.Options{Dir: t.TempDir()}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := dev.Start(cancelled, options); !errors.Is(err, context.Canceled) {
		t.Fatalf("with a context that has ended: got %v", err)
	}

	stale := filepath.Join(options.Dir, "client.yaml")
	must(t, os.WriteFile(stale, nil, 0o600))
	must(t, os.Remove(filepath.Join(options.Dir, "credentials", "services", "scheduler", "core.creds")))
	if _, err := dev.Start(t.Context(), options); err == nil || !strings.HasPrefix(err.Error(), "scheduler: find credentials") {
		t.Errorf("without a service's credentials: got %v", err)
	}
	if _, err := os.Stat(stale); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the stale client file: %v", err)
	}
}

func TestAClientFileOfAnotherClusterIsKept(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "client.yaml"), []byte("mine"), 0o600))
	_, err := dev.Start(t.Context(), dev.Options{Dir: dir})
	if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 || entries[0].Name() != "client.yaml" {
		t.Errorf("got %v, and the folder has %v", err, entries)
	}
}

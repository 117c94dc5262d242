package dev

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/resource"
)

func TestOnlyLimitsThatAreLeftOutAreCutToFit(t *testing.T) {
	for _, tc := range []struct {
		storage string
		room    resource.Memory
		want    [4]resource.Memory
	}{
		{"{}", resource.TiB, [4]resource.Memory{1024, 2048, 1024, 4096}},
		{"{}", 200, [4]resource.Memory{16, 32, 16, 64}},
		{"{files: 150M}", 200, [4]resource.Memory{16, 4, 2, 150}},
		{"{journal: 1G}", 200, [4]resource.Memory{1024, 2, 1, 4}},
	} {
		path := filepath.Join(t.TempDir(), "cluster.yaml")
		if err := os.WriteFile(path, []byte("url: nats://localhost\nstorage: "+tc.storage), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(path, config.Node{})
		if s := cfg.Storage.Halved(cfg.Storage.HalvingsFor(tc.room)); err != nil || [4]resource.Memory{s.Journal, s.History, s.Logs, s.Files} != tc.want {
			t.Errorf("%s in %v: got %+v, %v; want %v", tc.storage, tc.room, s, err, tc.want)
		}
	}
}

func TestATemporaryClusterGivesFilesAllItsRoom(t *testing.T) {
	c := &Cluster{dir: clusterdir.Dir(t.TempDir()), log: zap.NewNop()}
	if err := errors.Join(os.Mkdir(filepath.Dir(c.dir.NATSConfig()), 0o700),
		os.WriteFile(c.dir.Config(), []byte("url: nats://localhost"), 0o600), os.WriteFile(c.dir.DevRoom(), []byte("1000T"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if cfg, err := c.loadConfig(Options{Temporary: true}); err != nil || cfg.Storage.Reserved() != 1000*resource.TiB || cfg.Storage.Files < 999*resource.TiB {
		t.Errorf("got %+v, %v", cfg.Storage, err)
	}
}

func TestSizesGrowWithTheDiskAndNeverFall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "room")
	plain, large := config.DefaultStorage(), config.DefaultStorage()
	large.Files = resource.TiB
	for _, step := range []struct {
		storage config.Storage
		free    resource.Memory
		want    fit
	}{
		{plain, 100, fit{100, 8}}, {plain, 50, fit{100, 8}}, {plain, 1536, fit{1536, 3}}, {plain, 0, fit{1536, 3}}, {large, 1536, fit{1536, 3}},
	} {
		if got, err := bestFit(path, step.storage, step.free); err != nil || got != step.want {
			t.Fatalf("with %v free: got %v, %v; want %v", step.free, got, err, step.want)
		}
	}
}

package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheDefaultLeaseOfOneProcessFollowsItsExpiries(t *testing.T) {
	for timeouts, want := range map[string]time.Duration{
		"{}":                                   15 * time.Second,
		"{lease: 3s}":                          3 * time.Second,
		"{master_expiry: 10s}":                 5 * time.Second,
		"{node_expiry: 2s}":                    3 * time.Second,
		"{node_expiry: 1h, master_expiry: 1h}": 15 * time.Second,
	} {
		path := filepath.Join(t.TempDir(), "cluster.yaml")
		if err := os.WriteFile(path, []byte("url: nats://127.0.0.1:4222\ntimeouts: "+timeouts), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := Sources{File: path, OneProcess: true}.Load()
		if err != nil || cfg.Timeouts.Lease != want {
			t.Errorf("%s: the lease is %v (%v), want %v", timeouts, cfg.Timeouts.Lease, err, want)
		}
	}
}

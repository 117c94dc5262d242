package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/shirou/gopsutil/v4/disk"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/durable"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/shared/resource"
)

// loadConfig reads the cluster's file. NATS refuses a stream whose limit its disk could not hold, so the
// limits that the file leaves out are cut down to fit.
func (c *Cluster) loadConfig(o Options) (host.Config, error) {
	usage, err := disk.Usage(string(c.dir))
	if err != nil {
		return host.Config{}, fmt.Errorf("measure the disk: %w", err)
	}
	// NATS would allow three quarters, but the containers are on this disk too.
	room, err := mostRoom(c.dir.DevRoom(), resource.Memory(usage.Free>>20)/2)
	if err != nil {
		return host.Config{}, err
	}
	if o.Yarn {
		o.Settings = append(yarnSettings(), o.Settings...)
	}
	cfg, cut, err := fit(c.dir.Config(), room, o.Settings...)
	if s := cfg.Storage; cut {
		c.log.Warn("the disk is short of room, so the cluster keeps less",
			zap.Stringer("journal", s.Journal), zap.Stringer("history", s.History), zap.Stringer("logs", s.Logs), zap.Stringer("files", s.Files))
	}
	if o.Temporary && cfg.Storage.Blobs == "" { // it has no file in which to raise a limit, and keeps the results of its job to the end
		cfg.Storage.Files += max(room-cfg.Storage.Reserved(), 0)
	}
	return cfg, err
}

// mostRoom returns the most room that any start has had, which it keeps in a file. If limits fell as
// the disk filled, a start would throw history away.
func mostRoom(path string, now resource.Memory) (resource.Memory, error) {
	var most resource.Memory
	text, err := os.ReadFile(path)
	if err == nil {
		most, err = resource.ParseMemory(string(text))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s: %w; remove it", path, err)
	}
	if now <= most {
		return most, nil
	}
	return now, durable.WriteFile(path, fmt.Appendln(nil, now))
}

// fit loads the file with the largest defaults, in steps of a halving, that room can hold.
func fit(path string, room resource.Memory, overrides ...host.Override) (cfg host.Config, cut bool, err error) {
	for s := host.DefaultStorage(); ; cut = true {
		cfg, err = host.Sources{Storage: s, File: path, Overrides: overrides}.Load()
		if err != nil || cfg.Storage.Reserved() <= room || s.Logs == resource.MiB {
			return cfg, cut, err
		}
		s.Journal, s.History, s.Logs, s.Files = max(s.Journal/2, host.MinJournal), s.History/2, s.Logs/2, s.Files/2
	}
}

package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/shared/resource"
)

// loadConfig reads the cluster's file. NATS refuses a stream whose limit its disk could not hold, so the
// limits that the file leaves out are cut down to fit.
func (c *Cluster) loadConfig(o Options) (config.Config, error) {
	usage, err := disk.Usage(filepath.Dir(c.dir.NATSConfig()))
	if err != nil {
		return config.Config{}, fmt.Errorf("measure the disk: %w", err)
	}
	if o.Yarn {
		o.Settings = append(yarnSettings(), o.Settings...)
	}
	cfg, err := config.Sources{File: c.dir.Config(), Overrides: o.Settings, OneProcess: c.whole}.Load()
	if err != nil {
		return cfg, err
	}
	// NATS would allow three quarters, but the containers are on this disk too.
	best, err := bestFit(c.dir.DevRoom(), cfg.Storage, resource.Memory(usage.Free>>20)/2)
	if err != nil {
		return cfg, err
	}
	uncut := cfg.Storage
	cfg.Storage = uncut.Halved(best.halvings)
	cfg.Storage.WarnIfCut(uncut, c.log)
	if o.Temporary && cfg.Storage.Blobs == "" { // it has no file in which to raise a limit, and keeps the results of its job to the end
		cfg.Storage.Files += max(best.room-cfg.Storage.Reserved(), 0)
	}
	return cfg, nil
}

// fit is the room that a start had, and how it cut the default sizes.
type fit struct {
	room     resource.Memory
	halvings config.Halvings
}

// bestFit returns the most room and the fewest halvings that any start has had, which it keeps in a file.
// If limits fell as the disk filled, or as another limit was raised, a start would throw history away.
func bestFit(path string, storage config.Storage, room resource.Memory) (fit, error) {
	last, err := readFit(path)
	if err != nil {
		return fit{}, fmt.Errorf("%s: %w; remove it", path, err)
	}
	best := fit{room: max(room, last.room)}
	best.halvings = min(storage.HalvingsFor(best.room), last.halvings)
	if best == last {
		return best, nil
	}
	return best, durable.WriteFile(path, fmt.Appendf(nil, "%v\n%d\n", best.room, best.halvings))
}

// readFit takes a line for each field. The second may be missing.
func readFit(path string) (last fit, err error) {
	last.halvings = config.MostHalvings
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return last, nil
	} else if err != nil {
		return last, err
	}
	room, halvings, both := strings.Cut(strings.TrimSpace(string(text)), "\n")
	if last.room, err = resource.ParseMemory(room); err != nil || !both {
		return last, err
	}
	n, err := strconv.ParseUint(halvings, 10, 8)
	last.halvings = config.Halvings(n)
	return last, err
}

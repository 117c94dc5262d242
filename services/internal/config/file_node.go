package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

const (
	minProcesses = 64      // a master has threads too
	maxProcesses = 1 << 22 // Linux's own limit
)

// word is one of a setting's few values, in any letter case.
type word string

func (w *word) UnmarshalText(text []byte) error {
	*w = word(bytes.ToLower(text))
	return nil
}

func (f *configFile) checkNode() error {
	n := f.Node
	if !slices.Contains([]Limits{"", "auto", LimitsWatch, LimitsOff}, Limits(n.Limits.Value)) {
		return n.Limits.Errorf("node.limits must be auto, watch or off, not %.80q", n.Limits.Value)
	}
	if !slices.Contains([]word{"", "off", check.ImageEngine}, n.Images.Value) {
		return n.Images.Errorf("node.images must be docker or off, not %.80q", n.Images.Value)
	}
	if !slices.Contains([]OnStop{"", OnStopKeep, OnStopKill}, OnStop(n.OnStop.Value)) {
		return n.OnStop.Errorf("node.on_stop must be keep or kill, not %.80q", n.OnStop.Value)
	}
	if p := n.Processes; p.Value < minProcesses || p.Value > maxProcesses {
		return p.Errorf("node.processes must be from %d to %d, not %d", minProcesses, maxProcesses, p.Value)
	}
	for _, dir := range n.SharedDirs.Value.values() {
		if !filepath.IsAbs(dir) {
			return n.SharedDirs.Errorf("node.shared_dirs must be absolute paths, and %.80q is not", dir)
		}
	}
	if err := check.Labels(n.Partition.Value, nil); err != nil {
		return n.Partition.Errorf("node.%w", err)
	}
	if err := check.Labels("", n.Attributes.Value); err != nil {
		return n.Attributes.Errorf("node.%w", err)
	}
	if err := check.Resources(n.Resources.Value.Proto()); err != nil {
		return n.Resources.Errorf("node.resources: %w", err)
	}
	return nil
}

// node fills in what the caller left out: from the file, or else from the machine.
func (f *configFile) node(path string, node Node) (Node, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return node, fmt.Errorf("read this machine's name: %w", err)
	}
	machine, err := Machine()
	if err != nil {
		return node, err
	}
	size := f.Node.Resources.Value
	others := map[string]int64{}
	maps.Copy(others, size.Others)
	maps.Copy(others, node.Capacity.Others)
	node.Capacity = resource.Size{
		Memory: cmp.Or(node.Capacity.Memory, size.Memory, machine.Memory),
		VCores: cmp.Or(node.Capacity.VCores, size.VCores, machine.VCores),
		Others: others,
	}
	node.Name = cmp.Or(node.Name, f.Node.Name, ids.Node(hostname))
	node.CredsData = f.Node.CredsData
	node.Rack = cmp.Or(node.Rack, f.Node.Rack, "/default-rack")
	node.Partition = cmp.Or(node.Partition, f.Node.Partition.Value)
	attributes := map[string]string{}
	maps.Copy(attributes, f.Node.Attributes.Value)
	maps.Copy(attributes, node.Attributes)
	node.Images = f.Node.Images.Value == check.ImageEngine
	if node.Images {
		attributes[check.ImageAttribute] = check.ImageEngine
	}
	node.Attributes = attributes
	if limits := f.Node.Limits.Value; limits != "auto" {
		node.Limits = cmp.Or(node.Limits, Limits(limits))
	}
	node.LogLimit = cmp.Or(node.LogLimit, f.Node.LogLimit.Value)
	node.FileCache = cmp.Or(node.FileCache, f.Node.FileCache.Value)
	node.RoomWait = cmp.Or(node.RoomWait, f.Node.RoomWait.Value)
	node.KeepAge = cmp.Or(node.KeepAge, f.Node.KeepAge.Value)
	node.KillGrace = cmp.Or(node.KillGrace, f.Node.KillGrace)
	if node.Health, err = f.health(path); err != nil {
		return node, err
	}
	node.Processes = f.Node.Processes.Value
	node.RunAs = cmp.Or(node.RunAs, RunAs(f.Node.RunAs.Value), RunAsSubmitter)
	node.SharedDirs = f.Node.SharedDirs.Value.values()
	node.OnStop = cmp.Or(node.OnStop, OnStop(f.Node.OnStop.Value), OnStopKeep)
	node.ConfigFile = path
	given := cmp.Or(node.Dir, resolve(path, f.Node.Dir))
	node.Dir, err = filepath.Abs(cmp.Or(given, filepath.Join(filepath.Dir(path), "nodes", ids.Token(node.Name))))
	if given == "" && node.RunAs.Switches() {
		// Other accounts must reach it, and a file with credentials is seldom where they can.
		sum := sha256.Sum256([]byte(node.Dir))
		node.Dir = fmt.Sprintf("/var/lib/weft-nodes/%s-%x", ids.Token(node.Name), sum[:4])
	}
	return node, err
}

func (f *configFile) health(path string) (health Health, err error) {
	n := f.Node
	health.Interval, health.Timeout = n.HealthInterval.Value, n.HealthTimeout.Value
	if limit := n.DiskLimit.Value; limit != "off" {
		health.DiskLimit, err = strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(limit, "%")))
		if err != nil || health.DiskLimit < 10 || health.DiskLimit > 100 {
			return health, n.DiskLimit.Errorf("node.disk_limit must be a whole percentage from 10 to 100, or off, not %.80q", limit)
		}
	}
	if n.HealthScript.Value != "" {
		health.Script, err = filepath.Abs(resolve(path, n.HealthScript))
	}
	return health, err
}

package nodemanager

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/shared/resource"
)

// findGPUs also sets the capacity to the number of GPUs that the node offers.
func (m *Manager) findGPUs(ctx context.Context) *devices.Pool {
	var machine devices.Machine
	if !m.cfg.Node.IgnoreGPUs {
		machine = devices.Detect(ctx, os.DirFS("/proc"))
	}
	capacity := &m.cfg.Node.Capacity
	var declared *int64
	if count, ok := capacity.Others[resource.GPU]; ok {
		declared = &count
	}
	pool, err := machine.Offer(declared)
	for _, problem := range append(machine.Problems, err) {
		if problem != nil {
			m.log.Warn("some GPUs may not be offered", zap.Error(problem))
		}
	}
	gpus := pool.IDs()
	offered := int64(len(gpus))
	if declared != nil && *declared > offered {
		m.log.Warn("more GPUs are declared than the node may use; offering only those", zap.Int64("declared", *declared), zap.Int64("offered", offered))
	}
	if offered > 0 {
		m.log.Info("offering GPUs", zap.String("ids", devices.List(gpus)))
	}
	if offered > 0 || declared != nil {
		others := map[string]int64{}
		maps.Copy(others, capacity.Others)
		others[resource.GPU], capacity.Others = offered, others
	}
	if err := pool.Unguarded(); err != nil {
		m.log.Warn(keeper.GPUsUnguarded, zap.Error(err))
	}
	return pool
}

// setGPUEnv overrides what the launch says, which under --env-all is about the submitter's machine.
func (l *launcher) setGPUEnv(env map[string]string, gpus []devices.ID) {
	if l.cfg.Node.IgnoreGPUs {
		return
	}
	env[devices.Variable] = devices.List(gpus)
	if len(gpus) > 0 {
		env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID" // for indexes: that of nvidia-smi, where CUDA's own puts the fastest first
	}
}

// addLibraries puts folders at the end of an environment's LD_LIBRARY_PATH.
func addLibraries(env map[string]string, dirs []string) {
	path := filepath.SplitList(env["LD_LIBRARY_PATH"])
	for _, dir := range dirs {
		if !slices.Contains(path, dir) {
			path = append(path, dir)
			env["LD_LIBRARY_PATH"] = strings.Join(path, ":")
		}
	}
}

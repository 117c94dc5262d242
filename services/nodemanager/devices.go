package nodemanager

import (
	"context"
	"maps"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/shared/resource"
)

// maxGPUs bounds the indexes that are made up for a declared number.
const maxGPUs = 1024

// findGPUs adds the machine's GPUs to a capacity that does not mention any. Where it finds none, it
// takes the operator's word for how many there are.
func (m *Manager) findGPUs(ctx context.Context) *devices.Pool {
	capacity := &m.cfg.Node.Capacity
	declared, isDeclared := capacity.Others[resource.GPU]
	gpus, err := devices.Detect(ctx)
	if err != nil {
		m.log.Warn("could not look for GPUs", zap.Error(err))
	}
	switch found := int64(len(gpus)); {
	case found == 0:
		for index := range min(declared, maxGPUs) {
			gpus = append(gpus, int(index))
		}
	case !isDeclared || declared > found:
		if isDeclared {
			m.log.Warn("more GPUs are declared than there are; offering only those", zap.Int64("declared", declared), zap.Int64("found", found))
		}
		others := map[string]int64{}
		maps.Copy(others, capacity.Others)
		others[resource.GPU], capacity.Others = found, others
	}
	return devices.NewPool(gpus)
}

// showGPUs overrides what the launch says, which under --env-all is about the submitter's machine.
func showGPUs(env map[string]string, gpus []int) {
	env[devices.Variable] = devices.List(gpus)
	if len(gpus) > 0 {
		env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID" // that of nvidia-smi; CUDA's own puts the fastest first
	}
}

package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	psdisk "github.com/shirou/gopsutil/v4/disk"
)

// hysteresis is how many points below its limit a full disk must fall. Without it, a node at the limit
// would come and go with every container.
const hysteresis = 5

type disk struct {
	dir     string
	limit   int // percent
	measure func(context.Context, string) (diskUsage, error)

	full bool
}

// diskUsage is in percent, as df counts it: room that is kept for root is not there.
type diskUsage struct{ space, inodes float64 }

func measure(ctx context.Context, dir string) (diskUsage, error) {
	usage, err := psdisk.UsageWithContext(ctx, dir)
	if err != nil {
		return diskUsage{}, err
	}
	return diskUsage{usage.UsedPercent, usage.InodesUsedPercent}, nil
}

func (d *disk) run(ctx context.Context) string {
	used, err := d.measure(ctx, d.dir)
	if err != nil {
		return fmt.Sprintf("cannot measure the disk of %s: %v", d.dir, err)
	}
	percent, what := used.space, "full"
	if used.inodes > used.space {
		percent, what = used.inodes, "out of inodes"
	}
	back := d.limit - hysteresis
	d.full = percent >= float64(d.limit) || d.full && percent >= float64(back)
	if d.full {
		return fmt.Sprintf("the disk of %s is %d%% %s; node.disk_limit is %d%%, and the node returns below %d%%", d.dir, int(percent), what, d.limit, back)
	}
	if err := d.write(); err != nil {
		return fmt.Sprintf("cannot write in %s: %v", d.dir, err)
	}
	return ""
}

// write finds what no measure shows: a disk that has turned read-only, or a quota.
func (d *disk) write() error {
	path := filepath.Join(d.dir, "health-probe")
	err := os.WriteFile(path, []byte{'\n'}, 0o600)
	if removal := os.Remove(path); err == nil {
		err = removal
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

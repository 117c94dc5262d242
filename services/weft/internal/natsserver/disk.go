package natsserver

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	psdisk "github.com/shirou/gopsutil/v4/disk"

	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// leastRoom holds two of the largest messages, so that a start is not undone by its first write.
const leastRoom = 16 << 20

// disk is where a server's store is.
type disk struct {
	dir  string
	most int64 // the highest limit that the store has had, or 0 if none is known
}

// hasRoom also writes, since a disk's free space says nothing of quotas and inodes.
func (d *disk) hasRoom() bool {
	if usage, err := psdisk.Usage(d.dir); err != nil || usage.Free < leastRoom {
		return false
	}
	file, err := os.CreateTemp(d.dir, durable.TempPrefix)
	if err != nil {
		return false
	}
	defer os.Remove(file.Name())
	_, err = file.Write(make([]byte, leastRoom))
	return errors.Join(err, file.Sync(), file.Close()) == nil
}

// limit returns how much the store may hold, or 0 at its first start, when NATS is left to reckon that.
//
// NATS would take three quarters of what is free and what it holds, at each start. After one on a disk that is nearly
// full, it would refuse writes and new streams however much were then freed. So the limit never falls.
func (d *disk) limit() int64 {
	if text, err := os.ReadFile(d.limitFile()); err == nil {
		noted, _ := strconv.ParseInt(string(text), 10, 64) // 0 if a crash cut it short
		d.most = max(d.most, noted)
	}
	usage, err := psdisk.Usage(d.dir)
	if d.most == 0 || err != nil {
		return d.most
	}
	return max(d.most, d.held()+int64(usage.Free/4*3))
}

// raiseLimit does without the file if that cannot be written: this process still knows.
func (d *disk) raiseLimit(limit int64) {
	if limit > d.most {
		d.most = limit
		_ = os.WriteFile(d.limitFile(), strconv.AppendInt(nil, limit, 10), 0o600)
	}
}

func (d *disk) limitFile() string { return filepath.Join(d.dir, clusterdir.StoreLimitFile) }

// held returns the size of the store's files. Any that cannot be measured are left out.
func (d *disk) held() (bytes int64) {
	_ = filepath.WalkDir(filepath.Join(d.dir, "jetstream"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

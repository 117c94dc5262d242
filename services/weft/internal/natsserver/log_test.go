package natsserver

import (
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"go.uber.org/zap"
)

func TestOnlyTheServersOwnLackOfRoomCounts(t *testing.T) {
	for _, c := range []struct {
		format string
		arg    any
		want   bool
	}{
		{"Stream create failed: %v", &fs.PathError{Op: "mkdir", Err: syscall.EDQUOT}, true},
		{"Critical write error: %v", fmt.Errorf("create a block: %s", syscall.ENOSPC.Error()), true},
		{"Critical write error: %v", syscall.EIO, false},
		{"cid:7 - Client Error %s", syscall.ENOSPC.Error(), false},
	} {
		log := newNATSLog(zap.NewNop().Sugar(), true)
		log.Errorf(c.format, c.arg)
		if closed(log.noRoom) != c.want {
			t.Errorf("%q with %q: want %v", c.format, c.arg, c.want)
		}
	}
}

//go:build !linux

package cluster

import "syscall"

// DiesWithParent does nothing: only Linux can.
func DiesWithParent() *syscall.SysProcAttr { return nil }

// Package account owns the system accounts that tasks run as: which one a submitter gets, and how the
// node acts with its rights.
package account

import (
	"os"
	"syscall"

	"github.com/weftrm/weft/services/internal/service/host"
)

// Account is the identity of a task's processes.
type Account struct {
	Name   string   `json:"name"`
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`

	Unlisted bool `json:"-"` // the machine has no such account: the node has made up its name and ids
}

// Self returns the account of this process.
func Self() Account {
	return Account{Name: string(host.CurrentUser()), UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
}

// IsSelf reports whether a task of this account has all the rights of this process.
func (a Account) IsSelf() bool { return int(a.UID) == os.Geteuid() }

// Credential is what makes a new process the account's. It is nil if nothing need change.
func (a Account) Credential() *syscall.Credential {
	if a.IsSelf() {
		return nil
	}
	return &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
}

// Own gives the account a file. It does not follow a symbolic link.
func (a Account) Own(path string) error {
	if a.IsSelf() {
		return nil
	}
	return os.Lchown(path, int(a.UID), int(a.GID))
}

// Do calls f with no more rights to files than the account has. Goroutines that f starts keep this process's.
func (a Account) Do(f func() error) error {
	if a.IsSelf() {
		return f()
	}
	return a.impersonate(f)
}

// DoBriefly is [Account.Do] for a few system calls, at a tenth of its cost.
func (a Account) DoBriefly(f func() error) error {
	if a.IsSelf() {
		return f()
	}
	return a.borrowThread(f)
}

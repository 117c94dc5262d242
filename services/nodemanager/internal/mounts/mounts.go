// Package mounts gives a container a mount namespace, in which /tmp and /dev/shm are its own. All else is the machine's,
// and what the machine mounts later, as an automounter does, shows there too.
package mounts

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
)

// The folders that all accounts share.
const (
	Tmp          = "/tmp"
	sharedMemory = "/dev/shm"
)

// Plan says how a container's view of the machine's files differs from the machine's own.
type Plan struct {
	Account      account.Account
	Tmp          string            // the folder that it sees as /tmp; "" for the machine's
	SharedMemory bool              // it has a /dev/shm of its own
	SharedFiles  string            // if so, the folder that it sees there; "" for a new one
	Kept         []string          // what it still sees of the machine's two, none beneath another
	Replaced     map[string]string // files that it sees in the place of others, by their path
}

// NewPlan returns a plan in which these paths lead where they do on the machine, as far as the account can follow them.
// If /tmp is to be its own, it calls makeTmp for a folder that no account can reach.
func NewPlan(who account.Account, reachable []string, makeTmp func() (string, error)) (p *Plan, err error) {
	var kept []string
	err = who.DoBriefly(func() error { // root may not see what the account does, as on NFS
		for _, path := range reachable {
			kept = append(kept, sharedPaths(path)...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(kept)
	p = &Plan{Account: who, SharedMemory: realPaths()[sharedMemory] != "" && !slices.Contains(kept, sharedMemory)}
	if !slices.Contains(kept, Tmp) {
		if p.Tmp, err = makeTmp(); err != nil {
			return nil, err
		}
	}
	for _, path := range kept {
		if p.hides(path) {
			p.Kept = append(p.Kept, path)
		}
	}
	return p, nil
}

// Beneath reports whether a path names something in /tmp or /dev/shm, and not one of those itself.
func Beneath(path string) bool {
	parent := filepath.Dir(filepath.Clean(path))
	return within(parent, Tmp) || within(parent, sharedMemory)
}

// Hides reports whether a file of the machine is out of the container's sight.
func (p *Plan) Hides(path string) bool { return slices.ContainsFunc(sharedPaths(path), p.hides) }

func (p *Plan) hides(path string) bool {
	private := p.Tmp != "" && within(path, Tmp) || p.SharedMemory && within(path, sharedMemory)
	return private && !slices.ContainsFunc(p.Kept, func(kept string) bool { return within(path, kept) })
}

// realPaths has the shared folders that exist, each of which may be a link.
var realPaths = sync.OnceValue(func() map[string]string {
	paths := map[string]string{}
	for _, shared := range []string{Tmp, sharedMemory} {
		if resolved, err := filepath.EvalSymlinks(shared); err == nil {
			paths[shared] = resolved
		}
	}
	return paths
})

// sharedPaths returns the path, and where its links lead, if those lie in a shared folder.
func sharedPaths(path string) (paths []string) {
	resolved, _ := filepath.EvalSymlinks(path) // what does not exist leads nowhere
	for shared, actual := range realPaths() {
		if clean := filepath.Clean(path); within(clean, shared) {
			paths = append(paths, clean)
		}
		if within(resolved, actual) {
			paths = append(paths, shared+strings.TrimPrefix(resolved, actual))
		}
	}
	return paths
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

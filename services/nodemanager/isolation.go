package nodemanager

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// tryMounts says why this manager cannot give containers mounts of their own, if it cannot.
func (m *Manager) tryMounts() error {
	plan, err := mounts.NewPlan(account.Nobody(), nil, func() (string, error) { return m.store.KeepersDir(), os.MkdirAll(m.store.KeepersDir(), 0o700) })
	if err != nil {
		return err
	}
	namespace, err := plan.Make()
	if err == nil {
		namespace.Close()
	}
	return err
}

// isolate makes the temporary folder of a container that runs in no image, and returns the path by which it finds that.
// The plan is nil if it sees the machine's files as they are. Its launch may have set a TMPDIR of its own.
func (l *launcher) isolate(folder *store.Folder, who account.Account, cwd, ownTmpdir string) (plan *mounts.Plan, tmpdir string, err error) {
	if l.mounts {
		reachable := slices.Concat([]string{l.cfg.Node.Dir, l.binary, cwd}, l.cfg.Node.SharedDirs)
		if mounts.Beneath(ownTmpdir) { // the private folder would lack it
			reachable = append(reachable, ownTmpdir)
		}
		if plan, err = mounts.NewPlan(who, reachable, folder.MakePrivateTmp); err != nil {
			return nil, "", err
		}
		if who.Unlisted {
			if plan.Replaced, err = listAccount(folder, who); err != nil {
				return nil, "", err
			}
		}
		if plan.Tmp != "" {
			return plan, mounts.Tmp, nil
		}
	}
	if err := folder.MakeTemp(who); err != nil {
		return nil, "", err
	}
	return plan, folder.LinkTemp(), nil
}

// listAccount writes copies of the machine's lists of users and groups that have the account too. Java's Hadoop client,
// ssh and git refuse to run under an id that has no name.
func listAccount(folder *store.Folder, who account.Account) (copies map[string]string, err error) {
	home := folder.Work()
	if strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	copies = map[string]string{}
	for path, entry := range map[string]string{
		"/etc/passwd": fmt.Sprintf("%s:*:%d:%d:%[1]s:%[4]s:/bin/sh\n", who.Name, who.UID, who.GID, home), // git needs a full name
		"/etc/group":  fmt.Sprintf("%s:*:%d:\n", who.Name, who.GID),
	} {
		list, err := os.ReadFile(path)
		if err != nil {
			continue // there is nothing to mount a copy on
		}
		if copies[path], err = folder.WritePublic(filepath.Base(path), append([]byte(entry), list...)); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

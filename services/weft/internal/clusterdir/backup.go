package clusterdir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/system/flock"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

// DevLock returns the file that marks a folder of `weft dev`, which holds a lock on it while it runs.
func (d Dir) DevLock() string { return d.join("dev.lock") }

// DevRoom returns the file in which `weft dev` notes how much its disk holds.
func (d Dir) DevRoom() string { return d.join("dev.room") }

// StoreLimitFile is beside a server's store, and notes how much that may hold.
const StoreLimitFile = "store.limit"

// PendingConfig returns where a restore keeps [Dir.Config] for as long as nothing must start from the folder.
func (d Dir) PendingConfig() string { return d.Config() + ".restoring" }

// Walk gives visit each file that belongs in a backup, by its name with slashes, while nothing changes them.
// That leaves out NATS's stores, nodes' work, the folders in skip, and what is true only of this disk or this run.
func (d Dir) Walk(skip []string, visit func(name string) error) error {
	lock, err := flock.AwaitFolder(string(d))
	if err != nil {
		return err
	}
	defer lock.Close()
	left := append([]string{d.join("nodes"), d.DevRoom()}, skip...)
	if Exists(d.DevLock()) {
		left = append(left, d.Client()) // it says that the cluster is ready
	}
	return fs.WalkDir(os.DirFS(string(d)), ".", func(name string, entry fs.DirEntry, err error) error {
		base := path.Base(name)
		switch out := slices.Contains(left, d.join(name)) || base == "jetstream" || base == StoreLimitFile || base == "lost+found" || strings.HasPrefix(base, durable.TempPrefix); {
		case entry != nil && out && entry.IsDir():
			return fs.SkipDir
		case err != nil || out || entry.IsDir():
			return err
		}
		return visit(name)
	})
}

// Unpack makes a folder from the files of a backup, by their paths in it, with [Dir.PendingConfig] in place
// of [Dir.Config]. It holds the members' credentials until [Dir.Confirm]. It replaces no file, and goes on from an
// earlier call for the same cluster.
func (d Dir) Unpack(files map[string][]byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock, err := flock.AwaitFolder(string(d))
	if err != nil {
		return err
	}
	defer lock.Close()
	resumed := Exists(d.PendingConfig())
	if keys, err := os.ReadFile(d.keys()); err == nil && !auth.SameCluster(keys, files[d.keys()]) {
		return fmt.Errorf("%s has the keys of another cluster; choose another folder", d)
	}
	// A server's own copies of the accounts could pass for later than those with the hold. It makes them again.
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(file string) bool {
		return filepath.Base(filepath.Dir(file)) == "accounts" && filepath.Ext(file) == ".jwt"
	})
	if i := slices.IndexFunc(paths, Exists); i >= 0 && !resumed {
		return fmt.Errorf("%s exists, and a restore would replace it; choose another folder", paths[i])
	}
	if !resumed {
		if err := durable.WriteFile(d.PendingConfig(), files[d.Config()]); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(writers)
	for _, file := range paths {
		if file != d.Config() && !Exists(file) {
			group.Go(func() error { return durable.WriteFile(file, files[file]) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, file := range paths {
		if filepath.Base(file) == "nats.conf" { // or a stock server would use the store of the folder that was backed up
			if err := UpdatePaths(filepath.Dir(file)); err != nil {
				return err
			}
		}
	}
	roster, err := os.ReadFile(d.roster())
	if err != nil {
		return err
	}
	if !bytes.Equal(roster, files[d.roster()]) { // an earlier call has come this far
		return d.change(noop, noop)
	}
	return d.change(d.hold, noop)
}

// CheckNotOlder refuses a folder that has not heard of a revocation in the files of a backup. It is an old copy, and
// a restore would take its word for who has been revoked.
func (d Dir) CheckNotOlder(files map[string][]byte) error {
	own, err := d.Roster()
	if err != nil {
		return err
	}
	var backedUp Roster
	if !auth.SameCluster(own.keys.Text(), files[d.keys()]) || json.Unmarshal(files[d.roster()], &backedUp) != nil {
		return nil //nolint:nilerr // the backup's keys are not used, so they need not be whole
	}
	revoked := map[string]bool{}
	for _, m := range own.Revoked {
		revoked[m.Key] = true
	}
	for _, m := range backedUp.Revoked {
		if !revoked[m.Key] {
			return fmt.Errorf("%s is older than the backup, in which the %s %q is revoked; restore into a new folder", d, m.Kind, m.Name)
		}
	}
	return nil
}

// Release lets services start from a folder that was unpacked.
func (d Dir) Release() error {
	text, err := os.ReadFile(d.PendingConfig())
	if err == nil {
		err = durable.WriteFile(d.Config(), text)
	}
	if err != nil {
		return err
	}
	return remove(d.PendingConfig())
}

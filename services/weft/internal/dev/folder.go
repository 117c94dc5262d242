package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/system/flock"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

// openFolder takes the folder for this process, and makes what is missing from it.
func (c *Cluster) openFolder(user ids.User, nodes []config.Node) error {
	if err := c.lock(); err != nil {
		return err
	}
	if !clusterdir.Exists(c.dir.Config()) {
		if err := c.dir.Create(clusterdir.Plan{Admin: user, Nodes: namesOf(nodes)}); err != nil {
			return errors.Join(err, os.Remove(c.dir.DevLock()))
		}
		return nil
	}
	// Scripts wait for this file, so one left by a crash must not pass for a cluster that is ready.
	if err := c.removeClient(); err != nil {
		return err
	}
	return c.dir.Admit(user, namesOf(nodes))
}

// lock keeps two clusters out of one folder. The file stays, and marks the folder as this package's own.
func (c *Cluster) lock() error {
	path := c.dir.DevLock()
	if clusterdir.Exists(c.dir.Config()) && !clusterdir.Exists(path) {
		return fmt.Errorf("%s holds a cluster that `weft dev` did not make, and that may be running; "+
			"start that one with `weft serve`, or choose another folder", c.dir)
	}
	if err := os.MkdirAll(string(c.dir), 0o700); err != nil {
		return err
	}
	lock, err := flock.File(path)
	if errors.Is(err, flock.ErrHeld) {
		return fmt.Errorf("a cluster is already running in %s; use it, stop it, or choose another folder", c.dir)
	} else if err != nil {
		return err
	}
	c.undo = append(c.undo, lock.Close)
	return nil
}

func (c *Cluster) removeClient() error {
	if err := os.Remove(c.dir.Client()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

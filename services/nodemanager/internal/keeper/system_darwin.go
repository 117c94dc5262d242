package keeper

import (
	"os"
	"path/filepath"
)

const descriptorsDir = "/dev/fd"

func ownProgram() (string, error) { return os.Executable() }

func shortPath(dir *os.File, name string) string { return filepath.Join(dir.Name(), name) }

func becomeKeeper() error { return nil }

// reapOrphans leaves them to launchd.
func reapOrphans() { select {} }

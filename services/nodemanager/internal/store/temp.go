package store

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// A container's temporary files are in its folder, so they are on the node's own disk, and go when the folder does.
// But programs make sockets among them, whose paths may have only about 100 bytes. So the container is given a short
// path, through a link in /tmp. The link's name follows from the folder's, and so needs no record.
const tempName = "tmp"

// Temp returns the folder of the container's temporary files.
func (f *Folder) Temp() string { return filepath.Join(f.Path, tempName) }

// ShortTemp returns the path that [Folder.LinkTemp] makes.
func (f *Folder) ShortTemp() string { return filepath.Join(f.link(), tempName) }

// link leads to the folder above, so that the short path is itself no link, which find and du would not enter.
func (f *Folder) link() string {
	sum := sha256.Sum256([]byte(f.Path))
	return fmt.Sprintf("/tmp/weft-%x", sum[:6])
}

// LinkTemp returns a short path to [Folder.Temp]. If /tmp is full or read-only, or another has taken the name, it
// returns the long one: no user may keep the others' containers from starting.
func (f *Folder) LinkTemp() string {
	if os.Symlink(f.Path, f.link()) != nil {
		return f.Temp()
	}
	return f.ShortTemp()
}

func (f *Folder) unlinkTemp() {
	if target, _ := os.Readlink(f.link()); target == f.Path {
		_ = os.Remove(f.link()) // at worst it is left, and leads nowhere
	}
}

package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
)

// A container's temporary files are in its folder, so they are on the node's own disk, and go when the folder does.
// But programs make sockets among them, whose paths may have only about 100 bytes. So the folder is mounted on /tmp or,
// where it cannot be, reached through a link there. The link's name follows from the folder's, and so needs no record.
const tempName = "tmp"

// Temp returns the folder of the container's temporary files.
func (f *Folder) Temp() string { return filepath.Join(f.home(), tempName) }

// MakeTemp makes [Folder.Temp], and gives it to the account.
func (f *Folder) MakeTemp(who account.Account) error {
	return errors.Join(os.Mkdir(f.Temp(), 0o700), who.Own(f.Temp()))
}

// MakePrivateTmp makes a folder to be mounted on /tmp. It is root's, and sticky, as programs that change their user expect
// of /tmp. The folder above keeps out all who come by another path.
func (f *Folder) MakePrivateTmp() (string, error) {
	path := filepath.Join(f.Temp(), tempName)
	return path, errors.Join(os.Mkdir(f.Temp(), 0o700), os.Mkdir(path, 0o700), os.Chmod(path, os.ModeSticky|0o777))
}

// ShortTemp returns the path that [Folder.LinkTemp] makes.
func (f *Folder) ShortTemp() string { return filepath.Join(f.link(), tempName) }

// link leads to the folder above, so that the short path is itself no link, which find and du would not enter.
func (f *Folder) link() string {
	sum := sha256.Sum256([]byte(f.home()))
	return fmt.Sprintf("/tmp/weft-%x", sum[:6])
}

// LinkTemp returns a short path to [Folder.Temp]. If /tmp is full or read-only, or another has taken the name, it
// returns the long one: no user may keep the others' containers from starting.
func (f *Folder) LinkTemp() string {
	if os.Symlink(f.home(), f.link()) != nil {
		return f.Temp()
	}
	return f.ShortTemp()
}

func (f *Folder) unlinkTemp() {
	if target, _ := os.Readlink(f.link()); target == f.home() {
		_ = os.Remove(f.link()) // at worst it is left, and leads nowhere
	}
}

package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Store) appsDir() string { return filepath.Join(s.dir, config.AppsFolder) }

// AppDir returns an application's folder, whether or not it exists.
func (s *Store) AppDir(app ids.App) string { return filepath.Join(s.appsDir(), app.String()) }

// MakeAppDir makes an application's folder if there is none, and lets only the account reach it.
func (s *Store) MakeAppDir(app ids.App, who account.Account) error {
	if err := os.Mkdir(s.AppDir(app), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return who.Own(s.AppDir(app)) // every time, since whoever made it may not have come to this yet
}

// Apps returns the applications that have a folder.
func (s *Store) Apps() ([]ids.App, error) {
	entries, err := os.ReadDir(s.appsDir())
	var apps []ids.App
	for _, entry := range entries {
		if id, err := ids.ParseApp(entry.Name()); err == nil && id.String() == entry.Name() {
			apps = append(apps, id)
		}
	}
	return apps, err
}

// RemoveAppDir deletes an application's folder.
func (s *Store) RemoveAppDir(app ids.App) error { return removeTree(s.AppDir(app)) }

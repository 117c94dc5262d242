package nodemanager

import (
	"context"
	"errors"
	"os"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

func (l *launcher) writeCredentials(ctx context.Context, folder *store.Folder, who account.Account) error {
	creds, err := l.link.MasterCredentials(ctx, folder.ID.Attempt)
	if err != nil {
		return err
	}
	if err := writeOwned(who, folder.Credentials(), creds); err != nil || !l.hasCA() {
		return err
	}
	ca, err := l.cfg.Roots() // a copy, since the account may be unable to reach the node's
	if err != nil {
		return err
	}
	return writeOwned(who, folder.CA(), ca)
}

func (l *launcher) hasCA() bool { return l.cfg.CA != "" || l.cfg.CAData != "" }

func writeOwned(who account.Account, path string, data []byte) error {
	return errors.Join(os.WriteFile(path, data, 0o600), who.Own(path))
}

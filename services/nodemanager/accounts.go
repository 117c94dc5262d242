package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
)

// openAccounts refuses to start a node on which other accounts could do too little, or too much.
func (m *Manager) openAccounts(ctx context.Context) (*account.Chooser, error) {
	node := m.cfg.Node
	accounts, err := account.NewChooser(ctx, node.RunAs, m.store.AccountsFile(), m.log)
	if err != nil {
		return nil, err
	}
	if !node.RunAs.Switches() {
		return accounts, nil
	}
	if err := account.Nobody().Do(func() error { return nil }); err != nil {
		return nil, host.BadSetting(fmt.Errorf("this manager cannot run containers as other accounts: %w; give it CAP_SETUID and CAP_SETGID, "+
			"and in a user namespace 65,536 ids or, if all users may be trusted with its rights, set node.run_as to self", err))
	}
	if err := m.store.AllowTraversal(); err != nil {
		return nil, host.BadSetting(fmt.Errorf("containers run as other accounts, which cannot reach their folders: %w; "+
			"set node.dir to a place that all may enter, such as /var/lib/weft-node", err))
	}
	secret := auth.Folder(m.cfg.Credentials).Node(node.Name)
	if node.CredsData != "" {
		secret = node.ConfigFile // "" if they came from a variable
	}
	if anyoneCan(unix.R_OK, secret) {
		return nil, host.BadSetting(fmt.Errorf("containers could read the node's credentials in %s; run chmod 600 on it", secret))
	}
	m.log.Info("containers get accounts of their own", zap.String("run_as", string(node.RunAs)))
	return accounts, nil
}

func anyoneCan(mode uint32, path string) bool {
	return account.Nobody().Do(func() error { return unix.Faccessat(unix.AT_FDCWD, path, mode, unix.AT_EACCESS) }) == nil
}

// shareProgram returns a path at which containers can run this program, as the master of a batch does.
func (m *Manager) shareProgram() (string, error) {
	path, err := os.Executable()
	if err != nil || !m.cfg.Node.RunAs.Switches() || anyoneCan(unix.X_OK, path) {
		return path, err
	}
	own, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer own.Close()
	err = durable.Write(m.store.Program(), func(to io.Writer) error {
		_, err := io.Copy(to, own)
		return err
	})
	return m.store.Program(), errors.Join(err, os.Chmod(m.store.Program(), 0o755)) //nolint:gosec // it is a program
}

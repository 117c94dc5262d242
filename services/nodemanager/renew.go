package nodemanager

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// maxWaitingRenewals bounds the requests that wait. More are dropped, and appmaster asks again.
const maxWaitingRenewals = 1024

// renewMasters keeps the files of running masters in step with the cluster's keys and authority, until ctx ends.
// A master reads them each time that it connects.
func (m *Manager) renewMasters(ctx context.Context) {
	asked := make(chan *nats.Msg, maxWaitingRenewals)
	sub, err := m.conn.ChanSubscribe(bus.RenewSubject(m.cfg.Node.Name), asked)
	if err != nil {
		m.log.Error("cannot renew the credentials of masters", zap.Error(err))
		return
	}
	defer func() { _ = sub.Unsubscribe() }() // fails only on a closed connection
	reconnects := m.conn.StatusChanged(nats.CONNECTED)
	defer m.conn.RemoveStatusListener(reconnects)
	for err = m.renewRoots(); ctx.Err() == nil; {
		if err != nil {
			m.log.Warn("could not renew a master's files", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-reconnects:
			err = m.renewRoots()
		case msg := <-asked:
			err = m.renewCredentials(ctx, string(msg.Data))
		}
	}
}

func (m *Manager) renewRoots() error {
	roots, err := m.cfg.Roots()
	if err != nil || roots == nil {
		return err
	}
	folders, err := m.store.Folders()
	for _, folder := range folders {
		if old, unread := os.ReadFile(folder.CA()); unread == nil && !bytes.Equal(old, roots) {
			err = errors.Join(err, overwrite(folder.CA(), roots))
		}
	}
	return err
}

func (m *Manager) renewCredentials(ctx context.Context, container string) error {
	id, err := ids.ParseContainer(container)
	if err != nil {
		return err
	}
	path := m.store.Folder(id).Credentials()
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) { // it has ended, or its launch has yet to ask
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	creds, err := m.link.MasterCredentials(ctx, id.Attempt)
	switch {
	case errors.Is(err, apierr.Stale):
		return nil
	case err != nil || signerOf(creds) == signerOf(old):
		return err
	}
	return overwrite(path, creds)
}

// signerOf is empty for credentials that cannot be read.
func signerOf(creds []byte) string {
	claims, err := auth.Claims(creds)
	if err != nil {
		return ""
	}
	return claims.Issuer
}

// overwrite keeps the file, and so its owner and its mounts in an image. It is never empty meanwhile.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

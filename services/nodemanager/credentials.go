package nodemanager

import (
	"context"
	"errors"
	"os"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/certs"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// writeCredentials makes the master's key here, so that its private half never crosses the network.
func (l *launcher) writeCredentials(ctx context.Context, folder *store.Folder, who account.Account) error {
	key, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	public, err := key.PublicKey()
	if err != nil {
		return err
	}
	var reply weftv1.CredentialsReply
	request := &weftv1.CredentialsRequest{AttemptId: folder.ID.Attempt.String(), PublicKey: public}
	if err := l.link.Call(ctx, "credentials", request, &reply); err != nil {
		return err
	}
	seed, err := key.Seed()
	if err != nil {
		return err
	}
	creds, err := jwt.FormatUserConfig(reply.GetJwt(), seed)
	if err != nil {
		return err
	}
	if err := give(who, folder.Credentials(), creds); err != nil || !l.hasCA() {
		return err
	}
	ca := []byte(l.cfg.CAData)
	if l.cfg.CA != "" { // which the account may be unable to reach
		if ca, err = os.ReadFile(l.cfg.CA); err != nil {
			return err
		}
	}
	return give(who, folder.CA(), certs.Only(ca))
}

func (l *launcher) hasCA() bool { return l.cfg.CA != "" || l.cfg.CAData != "" }

func give(who account.Account, path string, data []byte) error {
	return errors.Join(os.WriteFile(path, data, 0o600), who.Own(path))
}

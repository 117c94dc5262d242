package rpc

import (
	"context"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// MasterCredentials returns the text of a .creds file for an attempt's master. The key is made here, so that
// its private half never crosses the network.
func (c *Conn) MasterCredentials(ctx context.Context, attempt ids.Attempt) ([]byte, error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	var reply weftv1.CredentialsReply
	if err := c.Call(ctx, "credentials", &weftv1.CredentialsRequest{AttemptId: attempt.String(), PublicKey: public}, &reply); err != nil {
		return nil, err
	}
	seed, err := key.Seed()
	if err != nil {
		return nil, err
	}
	return jwt.FormatUserConfig(reply.GetJwt(), seed)
}

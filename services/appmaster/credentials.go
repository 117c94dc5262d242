package appmaster

import (
	"context"

	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) credentialsForNode(ctx context.Context, node ids.Node, r *weftv1.CredentialsRequest) (proto.Message, error) {
	return s.credentials(ctx, node, r, func(app *state.App) error {
		if attempt := app.Attempt(); attempt.Node != node {
			return apierr.New(apierr.Forbidden, "attempt_id", "the master of %s is not on node %s", attempt.ID, node)
		}
		return nil
	})
}

func (s *Service) credentialsForUser(ctx context.Context, user ids.User, r *weftv1.CredentialsRequest) (proto.Message, error) {
	return s.credentials(ctx, "", r, func(app *state.App) error {
		if app.User != user {
			return apierr.New(apierr.Forbidden, "attempt_id", "%s is not an application of %s", app.ID, user)
		} else if app.Hosted {
			return apierr.New(apierr.Forbidden, "attempt_id", "%s is a batch, whose master is the cluster's own", app.ID)
		}
		return nil
	})
}

// credentials signs a key for an attempt, for a node or, with none, its user. The JWT is never revoked: the engine refuses a stale attempt.
func (s *Service) credentials(ctx context.Context, node ids.Node, r *weftv1.CredentialsRequest, allow func(*state.App) error) (proto.Message, error) {
	id, err := check.ID("attempt_id", r.GetAttemptId(), ids.ParseAttempt)
	if err != nil {
		return nil, err
	}
	if !nkeys.IsValidPublicUserKey(r.GetPublicKey()) {
		return nil, apierr.New(apierr.Invalid, "public_key", "is not the public half of a NATS user key")
	}
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		app, err := st.ActingFor(id)
		if err != nil {
			return check.Under("attempt_id", err)
		}
		return allow(app)
	})
	if err != nil {
		return nil, err
	}
	key := s.issuer.Key() // first, so that a new key is never noted for a JWT of the old one
	jwt, err := s.issuer.Issue(id, r.GetPublicKey())
	if err == nil {
		s.signed.note(holder{id, node}, key)
	}
	return &weftv1.CredentialsReply{Jwt: jwt}, err
}

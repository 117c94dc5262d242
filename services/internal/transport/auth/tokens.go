package auth

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// TokenIssuer makes and checks web's tokens. A token is a JWT that NATS takes with no key. The issuer's
// own key is scoped: whatever it signs, the server allows the holder only [tokenOperations].
type TokenIssuer struct{ file secretFile[tokenKeys] }

type tokenKeys struct {
	signer
	Users string `json:"users"` // the public half of the key that signs users

	// The public halves of keys that have signed users and tokens before. NATS knows whether those still work.
	EarlierUsers  []string `json:"earlier_users,omitempty"`
	EarlierTokens []string `json:"earlier_tokens,omitempty"`
}

// Token is what a valid token says.
type Token struct {
	Text    string
	User    ids.User
	Expires time.Time
}

// TokenIssuer opens web's signing key.
func (f Folder) TokenIssuer() (*TokenIssuer, error) {
	issuer := new(TokenIssuer)
	return issuer, issuer.file.open(f.tokenKey())
}

// Issue makes a token for a caller who shows the JWT of its own credentials. The token is about the
// same key as they are, so NATS refuses it once they are revoked.
func (i *TokenIssuer) Issue(caller ids.User, shown string, expires time.Time) (Token, error) {
	own, err := jwt.DecodeUserClaims(shown)
	if err != nil {
		return Token{}, apierr.New(apierr.Invalid, "jwt", "must be the JWT in the caller's credentials")
	}
	keys := i.file.get()
	if own.Issuer != keys.Users && !slices.Contains(keys.EarlierUsers, own.Issuer) || own.Name != ids.Token(caller) {
		return Token{}, apierr.New(apierr.Forbidden, "jwt", "is not that of the user %q of this cluster", caller)
	}
	claims := jwt.NewUserClaims(own.Subject)
	claims.Name, claims.IssuerAccount, claims.Expires = own.Name, keys.Account, expires.Unix()
	claims.UserPermissionLimits = jwt.UserPermissionLimits{} // the scope has them
	text, err := claims.Encode(keys.Key)
	return Token{text, caller, time.Unix(claims.Expires, 0).UTC()}, err
}

// Check refuses a token that this issuer did not sign, or that has expired. Only NATS knows whether it is revoked.
func (i *TokenIssuer) Check(text string, now time.Time) (Token, error) {
	claims, err := jwt.DecodeUserClaims(text)
	if keys := i.file.get(); err != nil || claims.Issuer != keys.Key.public() && !slices.Contains(keys.EarlierTokens, claims.Issuer) {
		return Token{}, errors.New("the token is not one of this cluster's")
	}
	expires := time.Unix(claims.Expires, 0).UTC()
	if !now.Before(expires) {
		return Token{}, fmt.Errorf("the token expired at %s", expires.Format(time.RFC3339))
	}
	user, err := ids.ParseToken[ids.User](claims.Name)
	return Token{text, user, expires}, err
}

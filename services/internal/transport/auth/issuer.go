package auth

import (
	"fmt"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// MasterIssuer makes the JWTs of masters. Its key is scoped: whatever it signs, the server gives the
// holder only a master's subjects.
type MasterIssuer struct{ file secretFile[signer] }

// MasterIssuer opens appmaster's signing key.
func (f Folder) MasterIssuer() (*MasterIssuer, error) {
	issuer := new(MasterIssuer)
	return issuer, issuer.file.open(f.masterKey())
}

// Key returns the public half of the key that it now signs with.
func (i *MasterIssuer) Key() string { return i.file.get().Key.public() }

// Issue returns a JWT that lets the holder of a key act as the attempt's master.
func (i *MasterIssuer) Issue(attempt ids.Attempt, publicKey string) (string, error) {
	if !nkeys.IsValidPublicUserKey(publicKey) {
		return "", apierr.New(apierr.Invalid, "public_key", "must be the public half of a user nkey, which starts with U")
	}
	return i.file.get().sign(publicKey, attempt.String(), jwt.UserPermissionLimits{})
}

// signer signs the users of one account.
type signer struct {
	Account string `json:"account"` // its public key
	Key     key    `json:"key"`
}

func (s signer) complete() bool { return s.Key.KeyPair != nil }

// sign takes empty rights if the key is scoped.
func (s signer) sign(publicKey, name string, rights jwt.UserPermissionLimits) (string, error) {
	claims := jwt.NewUserClaims(publicKey)
	claims.Name, claims.IssuerAccount, claims.UserPermissionLimits = name, s.Account, rights
	return claims.Encode(s.Key)
}

// Credentials are a new key, and the JWT that says what its holder may do.
type Credentials struct {
	Key  string `json:"key"`   // the public half, by which they are revoked
	Text string `json:"creds"` // as in a .creds file
}

func (s signer) issue(name string, rights jwt.UserPermissionLimits) (Credentials, error) {
	user := newKey(nkeys.PrefixByteUser)
	token, err := s.sign(user.public(), name, rights)
	if err != nil {
		return Credentials{}, fmt.Errorf("sign the credentials of %s: %w", name, err)
	}
	text, err := jwt.FormatUserConfig(token, user.seed())
	if err != nil {
		return Credentials{}, fmt.Errorf("format the credentials of %s: %w", name, err)
	}
	return Credentials{user.public(), string(text)}, nil
}

// reissue signs credentials anew, with the same key and rights. A tag makes them differ from all that lack it.
func (s signer) reissue(creds []byte, tags ...string) (Credentials, error) {
	claims, err := Claims(creds)
	if err != nil {
		return Credentials{}, err
	}
	user, err := jwt.ParseDecoratedUserNKey(creds)
	if err != nil {
		return Credentials{}, err
	}
	claims.Tags = tags
	token, err := claims.Encode(s.Key)
	if err != nil {
		return Credentials{}, err
	}
	text, err := jwt.FormatUserConfig(token, key{user}.seed())
	return Credentials{claims.Subject, string(text)}, err
}

// Claims returns what a JWT says, or the JWT in the text of a .creds file.
func Claims(creds []byte) (*jwt.UserClaims, error) {
	token, err := jwt.ParseDecoratedJWT(creds)
	if err != nil {
		return nil, err
	}
	claims, err := jwt.DecodeUserClaims(token)
	if err != nil {
		return nil, fmt.Errorf("the credentials are damaged, so copy them again: %w", err)
	}
	return claims, nil
}

// CheckHolder refuses another node's credentials, with which a node could connect and never be heard.
func CheckHolder(creds []byte, node ids.Node) error {
	claims, err := Claims(creds)
	if err != nil {
		return err
	}
	if claims.Name != ids.Token(node) {
		return fmt.Errorf("the credentials are those of %q, not of %q; give each node its own, from `weft creds add node`", claims.Name, node)
	}
	return nil
}

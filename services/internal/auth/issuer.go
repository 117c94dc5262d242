package auth

import (
	"fmt"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/services/internal/durable"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// MasterIssuer makes the JWTs of masters. Its key is scoped: whatever it signs, the server gives the
// holder only a master's subjects.
type MasterIssuer struct{ signer signer }

// MasterIssuer reads appmaster's signing key.
func (f Folder) MasterIssuer() (*MasterIssuer, error) {
	var issuer MasterIssuer
	if err := readSecret(f.masterKey(), &issuer.signer); err != nil {
		return nil, err
	}
	if issuer.signer.Key.KeyPair == nil {
		return nil, fmt.Errorf("%s holds no key", f.masterKey())
	}
	return &issuer, nil
}

// Issue returns a JWT that lets the holder of a key act as the attempt's master.
func (i *MasterIssuer) Issue(attempt ids.Attempt, publicKey string) (string, error) {
	if !nkeys.IsValidPublicUserKey(publicKey) {
		return "", apierr.New(apierr.Invalid, "public_key", "must be the public half of a user nkey, which starts with U")
	}
	return i.signer.sign(publicKey, attempt.String(), jwt.UserPermissionLimits{})
}

// YarnSecret reads what the Hadoop gateway signs its tokens with. It means nothing to NATS.
func (f Folder) YarnSecret() (secret string, err error) {
	if err = readSecret(f.yarnSecret(), &secret); err == nil && secret == "" {
		err = fmt.Errorf("%s holds no secret", f.yarnSecret())
	}
	return secret, err
}

// signer signs the users of one account.
type signer struct {
	Account string `json:"account"` // its public key
	Key     key    `json:"key"`
}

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

func (s signer) write(path, name string, rights jwt.UserPermissionLimits) error {
	creds, err := s.issue(name, rights)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, []byte(creds.Text))
}

// CheckHolder refuses another node's credentials, with which a node could connect and never be heard.
func CheckHolder(creds []byte, node ids.Node) error {
	token, err := jwt.ParseDecoratedJWT(creds)
	if err != nil {
		return err
	}
	claims, err := jwt.DecodeUserClaims(token)
	if err != nil {
		return fmt.Errorf("the credentials are damaged, so copy them again: %w", err)
	}
	if claims.Name != ids.Token(node) {
		return fmt.Errorf("the credentials are those of %q, not of %q; give each node its own, from `weft creds add node`", claims.Name, node)
	}
	return nil
}

package auth

import (
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"
)

// Trust is what a NATS server is told of a cluster. It holds no secret.
type Trust struct {
	Operator string                    `json:"operator"` // a JWT
	Accounts map[Account]SignedAccount `json:"accounts"`
}

// SignedAccount is an account's public key, and its JWT. That lists the keys that are revoked.
type SignedAccount struct {
	Key string `json:"key"`
	JWT string `json:"jwt"`
}

// Trust signs the operator and the accounts.
func (k *Keys) Trust() (Trust, error) {
	operator := jwt.NewOperatorClaims(k.Operator.public())
	operator.Name, operator.SystemAccount = "weft", k.System.public()
	token, err := operator.Encode(k.Operator)
	if err != nil {
		return Trust{}, fmt.Errorf("sign the operator: %w", err)
	}
	trust := Trust{Operator: token, Accounts: map[Account]SignedAccount{}}
	for _, claims := range k.accounts() {
		if trust.Accounts[Account(claims.Name)], err = k.sign(claims); err != nil {
			return Trust{}, err
		}
	}
	return trust, nil
}

func (k *Keys) sign(claims *jwt.AccountClaims) (SignedAccount, error) {
	token, err := claims.Encode(k.Operator)
	if err != nil {
		return SignedAccount{}, fmt.Errorf("sign the account %s: %w", claims.Name, err)
	}
	return SignedAccount{claims.Subject, token}, nil
}

// forever makes a revocation hold whatever the clock said when the key was signed. No key is signed twice.
var forever = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Revoke returns the account with further keys revoked. It takes up to a second.
func (k *Keys) Revoke(account SignedAccount, keys []string) (SignedAccount, error) {
	claims, err := jwt.DecodeAccountClaims(account.JWT)
	if err != nil {
		return account, fmt.Errorf("read the account %s: %w", account.Key, err)
	}
	for _, key := range keys {
		claims.RevokeAt(key, forever)
	}
	if err := awaitNextSecond(claims); err != nil {
		return account, err
	}
	return k.sign(claims)
}

// awaitNextSecond is needed since of two JWTs a server keeps the later, in whole seconds, and takes two of one second for the same.
func awaitNextSecond(signed *jwt.AccountClaims) error {
	last := time.Unix(signed.IssuedAt, 0)
	if time.Until(last) > time.Second {
		return fmt.Errorf("the account %s was last signed at %s, which by this machine's clock is yet to come, "+
			"so servers would ignore a change; set the clock, or wait", signed.Name, last.Format(time.RFC3339))
	}
	time.Sleep(time.Until(last.Add(time.Second)))
	return nil
}

// Update signs the accounts anew, with the signing keys that there now are and this version's rights. It takes up to a second.
func (k *Keys) Update(trust Trust) error { return k.update(trust, awaitNextSecond) }

// Restart is [Keys.Update] for servers that have stored no account yet, so it asks nothing of the clock.
func (k *Keys) Restart(trust Trust) error {
	return k.update(trust, func(*jwt.AccountClaims) error { return nil })
}

func (k *Keys) update(trust Trust, await func(*jwt.AccountClaims) error) error {
	for _, claims := range k.accounts() {
		name := Account(claims.Name)
		if name == System {
			continue
		}
		old, err := jwt.DecodeAccountClaims(trust.Accounts[name].JWT)
		if err != nil {
			return fmt.Errorf("read the account %s: %w", name, err)
		}
		claims.Revocations = old.Revocations
		for signer := range old.SigningKeys {
			// This means nothing to NATS. It keeps an older copy of the folder from bringing the key back.
			if !claims.SigningKeys.Contains(signer) && !k.Holds(signer) {
				claims.RevokeAt(signer, forever)
			}
		}
		if err := await(old); err != nil {
			return err
		}
		if trust.Accounts[name], err = k.sign(claims); err != nil {
			return err
		}
	}
	return nil
}

// KnownTo reports whether a JWT of EDGE has the key that now signs users. One from before a restore has not.
func (k *Keys) KnownTo(edge string) bool {
	claims, err := jwt.DecodeAccountClaims(edge)
	return err == nil && claims.SigningKeys.Contains(k.Users.public())
}

// Covers reports whether the account revokes every key that another JWT of it does, and knows of all its signing keys.
func (a SignedAccount) Covers(other string) (bool, error) {
	mine, err := jwt.DecodeAccountClaims(a.JWT)
	if err != nil {
		return false, err
	}
	theirs, err := jwt.DecodeAccountClaims(other)
	if err != nil {
		return false, err
	}
	for key := range theirs.Revocations {
		if _, revoked := mine.Revocations[key]; !revoked {
			return false, nil
		}
	}
	for key := range theirs.SigningKeys {
		if _, retired := mine.Revocations[key]; !retired && !mine.SigningKeys.Contains(key) {
			return false, nil
		}
	}
	return true, nil
}

package auth

import (
	"fmt"
	"slices"

	"github.com/nats-io/nkeys"
)

// purpose is what a signing key signs.
type purpose string

const (
	forCore    purpose = "core"  // services in CORE
	forEdge    purpose = "edge"  // services in EDGE
	forAudit   purpose = "audit" // auditors, and the history writer in AUDIT
	forUsers   purpose = "user"
	forNodes   purpose = "node"
	forMasters purpose = "master"
	forTokens  purpose = "token"
)

// earlierKey is a signing key that signs nothing more. What it has signed works, unless it is held.
type earlierKey struct {
	Purpose  purpose `json:"purpose"`
	Public   string  `json:"public"`
	Retiring bool    `json:"retiring,omitempty"` // it goes when the services' rotation finishes
	Held     bool    `json:"held,omitempty"`     // since a restore, until that is confirmed
}

func (k *Keys) signing(p purpose) *key {
	return map[purpose]*key{
		forCore: &k.Core.Signing, forEdge: &k.Edge.Signing, forAudit: &k.Audit.Signing,
		forUsers: &k.Users, forNodes: &k.Nodes, forMasters: &k.Masters, forTokens: &k.Tokens,
	}[p]
}

// earlier returns the public halves of a purpose's earlier keys.
func (k *Keys) earlier(p purpose) (keys []string) {
	for _, e := range k.Earlier {
		if e.Purpose == p {
			keys = append(keys, e.Public)
		}
	}
	return keys
}

// accepted returns the public halves of the keys that servers take for a purpose.
func (k *Keys) accepted(p purpose) []string {
	return append(slices.DeleteFunc(k.earlier(p), k.Holds), k.signing(p).public())
}

// replace makes a new key for each purpose, and marks all the earlier ones of those purposes.
func (k *Keys) replace(mark func(*earlierKey), purposes ...purpose) {
	for _, p := range purposes {
		k.Earlier = append(k.Earlier, earlierKey{Purpose: p, Public: k.signing(p).public()})
		*k.signing(p) = newKey(nkeys.PrefixByteAccount)
	}
	for i := range k.Earlier {
		if slices.Contains(purposes, k.Earlier[i].Purpose) {
			mark(&k.Earlier[i])
		}
	}
}

func isRetiring(e earlierKey) bool { return e.Retiring }

func isHeld(e earlierKey) bool { return e.Held }

// ReplaceServices makes new keys to sign services, masters and tokens. The old ones work until [Keys.RetireServices].
func (k *Keys) ReplaceServices() {
	k.replace(func(e *earlierKey) { e.Retiring = true }, forCore, forEdge, forMasters, forTokens)
}

// RetireServices forgets the keys that [Keys.ReplaceServices] replaced.
func (k *Keys) RetireServices() { k.Earlier = slices.DeleteFunc(k.Earlier, isRetiring) }

// Rotating reports whether the services have old keys that still work.
func (k *Keys) Rotating() bool { return slices.ContainsFunc(k.Earlier, isRetiring) }

// Retires reports whether [Keys.RetireServices] will forget a signing key.
func (k *Keys) Retires(signer string) bool {
	return slices.ContainsFunc(k.Earlier, func(e earlierKey) bool { return e.Retiring && e.Public == signer })
}

// MasterKey returns the public half of the key that appmaster is to sign with.
func (k *Keys) MasterKey() string { return k.Masters.public() }

// Hold makes new keys to sign users, nodes, auditors and tokens, and has servers refuse all that the old ones signed. That
// includes credentials that were made after a backup of these keys, which no list of revocations could name.
func (k *Keys) Hold() {
	k.replace(func(e *earlierKey) { e.Held = true }, forUsers, forNodes, forAudit, forTokens)
}

// Holding reports whether any signing key is held.
func (k *Keys) Holding() bool { return slices.ContainsFunc(k.Earlier, isHeld) }

// Holds reports whether a signing key is held.
func (k *Keys) Holds(signer string) bool {
	return slices.ContainsFunc(k.Earlier, func(e earlierKey) bool { return e.Held && e.Public == signer })
}

// AcceptHeld has servers take the held keys again.
func (k *Keys) AcceptHeld() {
	for i := range k.Earlier {
		k.Earlier[i].Held = false
	}
}

// RetireHeld forgets the held keys.
func (k *Keys) RetireHeld() { k.Earlier = slices.DeleteFunc(k.Earlier, isHeld) }

// Reissue signs the credentials of a user, a node or an auditor anew, with the signing key that has taken the place of theirs.
// Their own key stays. A tag makes them differ from all that lack it.
func (k *Keys) Reissue(creds string, tags ...string) (Credentials, error) {
	claims, err := Claims([]byte(creds))
	if err != nil {
		return Credentials{}, err
	}
	for p, account := range map[purpose]accountKeys{forUsers: k.Edge, forNodes: k.Edge, forAudit: k.Audit} {
		if claims.Issuer == k.signing(p).public() || slices.Contains(k.earlier(p), claims.Issuer) {
			return account.signer(*k.signing(p)).reissue([]byte(creds), tags...)
		}
	}
	return Credentials{}, fmt.Errorf("the credentials of %s were not made with this folder's keys", claims.Name)
}

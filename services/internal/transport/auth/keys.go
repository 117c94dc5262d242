package auth

import (
	"encoding/json"
	"fmt"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

// maxAuditConsumers keeps auditors from filling the server.
const maxAuditConsumers = 256

// Keys can make any credentials of a cluster. No service reads them.
type Keys struct {
	Operator key         `json:"operator"`
	System   key         `json:"system"`
	Core     accountKeys `json:"core"`
	Edge     accountKeys `json:"edge"`
	Audit    accountKeys `json:"audit"`

	// Signing keys of EDGE, each scoped to one kind of caller.
	Users   key `json:"users"`
	Nodes   key `json:"nodes"`
	Masters key `json:"masters"`
	Tokens  key `json:"tokens"`

	Earlier []earlierKey `json:"earlier,omitempty"`
}

type accountKeys struct {
	Identity key `json:"identity"`
	Signing  key `json:"signing"` // for credentials that carry their own rights
}

func (a accountKeys) signer(signing key) signer { return signer{a.Identity.public(), signing} }

// inAccounts returns every key but the operator's.
func (k *Keys) inAccounts() []*key {
	return []*key{
		&k.System, &k.Users, &k.Nodes, &k.Masters, &k.Tokens,
		&k.Core.Identity, &k.Core.Signing, &k.Edge.Identity, &k.Edge.Signing, &k.Audit.Identity, &k.Audit.Signing,
	}
}

// NewKeys returns the keys of a new cluster.
func NewKeys() *Keys {
	k := &Keys{Operator: newKey(nkeys.PrefixByteOperator)}
	for _, slot := range k.inAccounts() {
		*slot = newKey(nkeys.PrefixByteAccount)
	}
	return k
}

// LoadKeys reads a file that holds [Keys.Text].
func LoadKeys(path string) (*Keys, error) {
	var k Keys
	if err := readSecret(path, &k); err != nil {
		return nil, err
	}
	for _, slot := range append(k.inAccounts(), &k.Operator) {
		if slot.KeyPair == nil {
			return nil, fmt.Errorf("%s is damaged: a key is missing", path)
		}
	}
	return &k, nil
}

// Text returns the keys as their file holds them.
func (k *Keys) Text() []byte { return secretText(k) }

// SameCluster reports whether two files of keys are of one cluster, whichever of its keys have been replaced.
func SameCluster(a, b []byte) bool {
	var first, second struct{ Operator string }
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && first == second
}

func (k *Keys) accounts() []*jwt.AccountClaims {
	system := jwt.NewAccountClaims(k.System.public())
	system.Name = string(System)
	core, edge, audit := k.Core.claims(Core, k.accepted(forCore)), k.Edge.claims(Edge, k.accepted(forEdge)), k.Audit.claims(Audit, k.accepted(forAudit))

	core.Limits.JetStreamLimits = jwt.JetStreamLimits{
		MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit,
	}
	audit.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: maxAuditConsumers}
	shareHistory(core, audit)

	scope := func(p purpose, template jwt.UserPermissionLimits) {
		for _, public := range k.accepted(p) {
			edge.SigningKeys.AddScopedSigner(&jwt.UserScope{Kind: jwt.UserScopeType, Key: public, Role: string(p), Template: template})
		}
	}
	scope(forUsers, callerRights(bus.Client))
	scope(forNodes, callerRights(bus.Node))
	scope(forMasters, callerRights(bus.Master))
	scope(forTokens, tokenRights())
	return []*jwt.AccountClaims{system, core, edge, audit}
}

func (a accountKeys) claims(name Account, signers []string) *jwt.AccountClaims {
	claims := jwt.NewAccountClaims(a.Identity.public())
	claims.Name = string(name)
	claims.SigningKeys.Add(signers...)
	return claims
}

// ForAuditor makes credentials that can read the history's mirror.
func (k *Keys) ForAuditor(name string) (Credentials, error) {
	return k.Audit.signer(k.Audit.Signing).issue(name, auditorRights())
}

// ForUser makes a user's credentials.
func (k *Keys) ForUser(user ids.User) (Credentials, error) {
	return k.Edge.signer(k.Users).issue(ids.Token(user), jwt.UserPermissionLimits{})
}

// ForNode makes a node's credentials.
func (k *Keys) ForNode(node ids.Node) (Credentials, error) {
	return k.Edge.signer(k.Nodes).issue(ids.Token(node), jwt.UserPermissionLimits{})
}

// ForOperator makes credentials that may do anything in an account. They are for one command of
// whoever holds the keys, and are never stored.
func (k *Keys) ForOperator(account Account) (Credentials, error) {
	return map[Account]signer{
		System: {Key: k.System},
		Core:   k.Core.signer(k.Core.Signing),
		Edge:   k.Edge.signer(k.Edge.Signing),
		Audit:  k.Audit.signer(k.Audit.Signing),
	}[account].issue("operator", allRights())
}

package auth

import (
	"crypto/rand"
	"fmt"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/services/internal/bus"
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

// LoadKeys reads what [Keys.Save] wrote.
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

// Save writes the keys to a private file.
func (k *Keys) Save(path string) error { return writeSecret(path, k) }

func (k *Keys) accounts() []*jwt.AccountClaims {
	system := jwt.NewAccountClaims(k.System.public())
	system.Name = string(System)
	core, edge, audit := k.Core.claims(Core), k.Edge.claims(Edge), k.Audit.claims(Audit)

	core.Limits.JetStreamLimits = jwt.JetStreamLimits{
		MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit,
	}
	audit.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: maxAuditConsumers}
	shareHistory(core, audit)

	scope := func(signing key, role string, template jwt.UserPermissionLimits) {
		edge.SigningKeys.AddScopedSigner(&jwt.UserScope{Kind: jwt.UserScopeType, Key: signing.public(), Role: role, Template: template})
	}
	scope(k.Users, "user", callerRights(bus.Client))
	scope(k.Nodes, "node", callerRights(bus.Node))
	scope(k.Masters, "master", callerRights(bus.Master))
	scope(k.Tokens, "token", tokenRights())
	return []*jwt.AccountClaims{system, core, edge, audit}
}

func (a accountKeys) claims(name Account) *jwt.AccountClaims {
	claims := jwt.NewAccountClaims(a.Identity.public())
	claims.Name = string(name)
	claims.SigningKeys.Add(a.Signing.public())
	return claims
}

// WriteServices writes the credentials of every service but the node manager.
func (k *Keys) WriteServices(f Folder) error {
	for service := range duties {
		if service != Web && service != Yarn {
			if err := k.Core.signer(k.Core.Signing).write(f.Service(service, Core), string(service), coreRights(service)); err != nil {
				return err
			}
		}
		if err := k.Edge.signer(k.Edge.Signing).write(f.Service(service, Edge), string(service), edgeRights(service)); err != nil {
			return err
		}
	}
	if err := k.Audit.signer(k.Audit.Signing).write(f.Service(HistoryWriter, Audit), string(HistoryWriter), allRights()); err != nil {
		return err
	}
	if err := writeSecret(f.tokenKey(), tokenKeys{k.Edge.signer(k.Tokens), k.Users.public()}); err != nil {
		return err
	}
	if err := writeSecret(f.yarnSecret(), rand.Text()); err != nil {
		return err
	}
	return writeSecret(f.masterKey(), k.Edge.signer(k.Masters))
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

// Package tokens owns the gateway's tokens, and Hadoop's files of them.
//
// A password is a keyed hash of its identifier, so nothing is stored and a restart forgets nothing.
package tokens

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

// The kinds of token, by which a client picks one for a connection.
const (
	masterKind    = "YARN_AM_RM_TOKEN"
	nodeKind      = "NMToken"
	containerKind = "ContainerToken"
)

// Key names a period, by its start in Unix seconds. A token is good in its own period and the next. The bits above
// those name a secret, so that masters are sent new tokens when either changes.
type Key int64

const periodBits = 40

func (k Key) period() Key { return k & (1<<periodBits - 1) }

// with returns the key of the same period and this secret.
func (k Key) with(secret string) Key {
	sum := sha256.Sum256([]byte(secret))
	return k.period() | Key(binary.BigEndian.Uint32(sum[:])>>10|1)<<periodBits
}

// Identity is what a master's tokens say.
type Identity struct {
	Attempt ids.Attempt
	User    ids.User
	Node    *hadooppb.NodeID // for a node token
	Key     Key
}

// Mint makes tokens and checks them.
type Mint struct {
	Secret    func() string
	OldSecret func() (secret string, ok bool) // one that is being replaced, while it is still good
	Life      time.Duration                   // of a key
}

// Key returns the one that new tokens get.
func (m Mint) Key() Key { return Key(time.Now().Truncate(m.Life).Unix()).with(m.Secret()) }

// Token returns a master's token, or its token for a node.
func (m Mint) Token(who Identity) *hadooppb.Token {
	secret := m.Secret()
	who.Key = who.Key.with(secret)
	identity := &hadooppb.MasterIdentity{Attempt: wire.AttemptID(who.Attempt), Node: who.Node, User: new(string(who.User)), Key: new(int64(who.Key))}
	if who.Node == nil {
		return sign(secret, masterKind, identity, "")
	}
	return sign(secret, nodeKind, identity, wire.Address(who.Node))
}

// Identify reads an identifier. It proves nothing by itself.
func Identify(identifier []byte) (Identity, error) {
	var identity hadooppb.MasterIdentity
	if err := proto.Unmarshal(identifier, &identity); err != nil || identity.Key == nil {
		return Identity{}, ipc.Throw(ipc.InvalidToken, "the token is not one that this gateway gave out")
	}
	return Identity{wire.Attempt(identity.GetAttempt()), ids.User(identity.GetUser()), identity.GetNode(), Key(identity.GetKey())}, nil
}

// Password returns what the holder of a master's or a node token must know.
func (m Mint) Password(identifier []byte) ([]byte, error) {
	who, err := Identify(identifier)
	switch end := time.Unix(int64(who.Key.period()), 0).Add(2 * m.Life); {
	case err != nil:
		return nil, err
	case time.Now().After(end):
		return nil, ipc.Throw(ipc.InvalidToken, "the token of %s expired at %s", who.Attempt, end.UTC().Format(time.RFC3339))
	case who.Node == nil:
		return hash(m.secretOf(who.Key), masterKind, identifier), nil
	}
	return hash(m.secretOf(who.Key), nodeKind, identifier), nil
}

// secretOf returns the present secret for a key of one that is gone, whose tokens then have the wrong password.
func (m Mint) secretOf(key Key) string {
	secret := m.Secret()
	if key != key.with(secret) {
		if old, ok := m.OldSecret(); ok {
			return old
		}
	}
	return secret
}

// ContainerToken returns what a master starts a container with. It needs no key, since it is of no use without a node token.
func (m Mint) ContainerToken(id ids.Container, node *hadooppb.NodeID) *hadooppb.Token {
	address := wire.Address(node)
	return sign(m.Secret(), containerKind, &hadooppb.ContainerIdentity{Id: wire.ContainerID(id), Node: &address}, address)
}

// Container checks a container's token for a node. It returns the id that the token claims even if it fails.
func (m Mint) Container(token *hadooppb.Token, node *hadooppb.NodeID) (ids.Container, error) {
	var identity hadooppb.ContainerIdentity
	err := proto.Unmarshal(token.GetIdentifier(), &identity)
	id := wire.Container(identity.GetId())
	switch {
	case err != nil || !m.signedContainer(token):
		return id, ipc.Throw(ipc.InvalidToken, "the container's token is not one that this gateway gave out")
	case identity.GetNode() != wire.Address(node):
		return id, ipc.Throw(ipc.InvalidToken, "%s is on %s, and not on %s", id, identity.GetNode(), wire.Address(node))
	}
	return id, nil
}

func (m Mint) signedContainer(token *hadooppb.Token) bool {
	signedWith := func(secret string) bool {
		return hmac.Equal(token.GetPassword(), hash(secret, containerKind, token.GetIdentifier()))
	}
	if signedWith(m.Secret()) {
		return true
	}
	old, ok := m.OldSecret()
	return ok && signedWith(old)
}

func sign(secret, kind string, identity proto.Message, service string) *hadooppb.Token {
	identifier, _ := proto.Marshal(identity) // identities have no required field, and no text that is checked
	return &hadooppb.Token{Identifier: identifier, Password: hash(secret, kind, identifier), Kind: &kind, Service: &service}
}

func hash(secret, kind string, identifier []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(append([]byte(kind+"\x00"), identifier...))
	return mac.Sum(nil)
}

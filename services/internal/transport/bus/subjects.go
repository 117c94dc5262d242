// Package bus owns the EDGE account's subjects, and the one way in which requests on them are served:
// who calls, how large a body may be, how it is encoded, where the reply may go, and how errors look.
package bus

import (
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/shared/ids"
)

// Role is a kind of caller. C is the type of its names.
type Role[C any] struct {
	word  string
	parse func(token string) (C, error)
}

// The kinds of caller.
var (
	Client = Role[ids.User]{"client", ids.ParseToken[ids.User]}
	Master = Role[ids.Attempt]{"am", ids.ParseAttempt}
	Node   = Role[ids.Node]{"node", ids.ParseToken[ids.Node]}
)

// Subject returns where the caller with this token sends an operation. Either may be a wildcard.
func (r Role[C]) Subject(token, op string) string { return r.prefix(token) + "." + op }

func (r Role[C]) prefix(token string) string { return "weft.v1." + r.word + "." + token }

// Attach lets a service make requests as the caller with this token. The connection has that caller's credentials and inbox.
func (r Role[C]) Attach(conn *nats.Conn, token string, log *zap.Logger) *rpc.Conn {
	return rpc.Attach(conn, r.prefix(token), func(op string, cause error) {
		log.Warn("the cluster does not answer; still trying", zap.String("request", op), zap.Error(cause))
	})
}

// Inbox returns the prefix of the subjects that only the caller with this token can read.
func (r Role[C]) Inbox(token string) string { return "_INBOX." + r.word + "." + token }

// AnnounceLeader has a caller send again what the last leader has not answered. Call it once the routes are served.
func (r Role[C]) AnnounceLeader(conn *nats.Conn, token string) {
	_ = conn.Publish(rpc.LeaderSubject(r.Inbox(token)), nil) // a caller who misses it sends again after its timeout
}

// PushSubject returns where a node hears from the tracker.
func PushSubject(node ids.Node) string { return Node.Inbox(ids.Token(node)) + ".push" }

// RenewSubject returns where appmaster asks a node to renew a master's credentials. The body is the id of its container.
func RenewSubject(node ids.Node) string { return Node.Inbox(ids.Token(node)) + ".renew" }

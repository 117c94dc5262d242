package clusterdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

const (
	answerTime = 3 * time.Second  // for every server to answer
	storeTime  = 10 * time.Second // for the store, which may be choosing a leader
)

// ErrBehind says that the cluster has heard from another copy of the folder. Nothing is pushed over that.
var ErrBehind = errors.New("the cluster has changes that this folder lacks, so they were made in another copy of it; use that one")

// ErrNotRestored says that the servers at the folder's addresses run from the one that was backed up.
var ErrNotRestored = errors.New("the NATS servers that answer were not started from this restored folder; stop them, and start those of this one")

// PushAccounts tells the running servers which keys work, and returns how many confirmed it.
// Each has by then cut the connections that it held with any other.
func (d Dir) PushAccounts(r *Roster) (servers int, err error) {
	conn, err := d.connect(auth.System)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := r.checkCurrent(conn); err != nil {
		return 0, err
	}
	servers = r.Servers
	for _, name := range pushed {
		confirmed, err := pushAccount(conn, r.Trust.Accounts[name], servers)
		if err != nil {
			return 0, err
		}
		servers = min(servers, confirmed)
	}
	return servers, nil
}

var pushed = []auth.Account{auth.Edge, auth.Audit, auth.Core}

// checkCurrent is needed since a server takes whatever it is pushed, even an older account that would let the revoked back in.
func (r *Roster) checkCurrent(conn *nats.Conn) error {
	for _, name := range pushed {
		account := r.Trust.Accounts[name]
		live, err := conn.Request("$SYS.REQ.ACCOUNT."+account.Key+".CLAIMS.LOOKUP", nil, answerTime)
		if err != nil {
			return fmt.Errorf("ask NATS what is revoked: %w", err)
		}
		switch covers, err := account.Covers(string(live.Data)); {
		case err != nil:
			return fmt.Errorf("read what NATS has revoked: %w", err)
		case name == auth.Edge && !r.keys.KnownTo(string(live.Data)):
			return ErrNotRestored
		case !covers:
			return ErrBehind
		}
	}
	return nil
}

func pushAccount(conn *nats.Conn, account auth.SignedAccount, servers int) (int, error) {
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return 0, err
	}
	if err := conn.PublishRequest("$SYS.REQ.CLAIMS.UPDATE", answers.Subject, []byte(account.JWT)); err != nil {
		return 0, err
	}
	confirmed := 0
	for ; confirmed < servers; confirmed++ {
		msg, err := answers.NextMsg(answerTime)
		if err != nil {
			break
		}
		var answer struct{ Error *struct{ Description string } }
		if err := json.Unmarshal(msg.Data, &answer); err != nil {
			return 0, fmt.Errorf("read a server's answer: %w", err)
		} else if answer.Error != nil {
			return 0, fmt.Errorf("a server refused the account: %s", answer.Error.Description)
		}
	}
	return confirmed, nil
}

// PushRoles tells the running cluster who is an admin, who is in which group, who is revoked, and how many users there are.
func (d Dir) PushRoles(ctx context.Context, r *Roster) error {
	return d.pushTable(ctx, r.Roles, storeTime)
}

// PushCount tells the running cluster only how many users there are. It does not wait out an election.
func (d Dir) PushCount(ctx context.Context, r *Roster) error {
	return d.pushTable(ctx, roles.Table{Count: r.Roles.Count}, retry.TryTime)
}

// pushUnfinished tells the running cluster which keys are being replaced. That is only for a metric, so it fails no
// command: `weft creds sync` tells it again.
func (d Dir) pushUnfinished(r *Roster) {
	_ = d.pushTable(context.Background(), roles.Table{Unfinished: r.Roles.Unfinished}, retry.TryTime)
}

func (d Dir) pushTable(ctx context.Context, table roles.Table, patience time.Duration) error {
	conn, err := d.connect(auth.Core)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = retry.Do(ctx, zap.NewNop(), "store the roles", func(ctx context.Context) error {
		bucket, err := js.KeyValue(ctx, roles.Bucket)
		if err != nil {
			return err
		}
		stored, err := roles.Offer(ctx, bucket, table)
		if err == nil && table.Serial > 0 && !stored.Same(table) {
			return retry.Final(ErrBehind)
		}
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("NATS did not store them in %v; check that most of its servers run, and that clientapi has started", patience)
	}
	return err
}

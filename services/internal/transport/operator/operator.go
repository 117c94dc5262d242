// Package operator owns the requests that `weft creds`, or another service, makes of running services. They travel in
// CORE, where no user can send them, and where every service's credentials allow any new subject.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Call is a kind of request, of type Q, whose reply is of type R.
type Call[Q, R any] struct {
	service  auth.Service
	name     string
	patience time.Duration
	atOnce   int // how many one copy of the service answers
}

// The calls.
var (
	// EndApps ends the applications of revoked users. It returns those that were ended for that reason.
	EndApps = Call[[]FormerUser, []EndedApp]{auth.ClientAPI, "end-apps", 10 * time.Second, 1}

	// Erase deletes all that a revoked user has stored, once their containers are gone. It returns the cluster's time.
	Erase = Call[ids.User, time.Time]{auth.ClientAPI, "erase", time.Minute, 1}

	// ListMasters returns the masters that are running.
	ListMasters = Call[struct{}, Masters]{auth.AppMaster, "list-masters", 3 * time.Second, 1}

	// ReadTasks reads a piece of a batch's task_file for appmaster, which has neither the catalog nor the keys to S3.
	ReadTasks = Call[TaskRange, TaskPiece]{auth.ClientAPI, "read-tasks", 10 * time.Second, 64}

	// ReadUpstream tells a batch's master how the tasks that it waits for have ended, and where their results are.
	ReadUpstream = Call[pipeline.Query, pipeline.Answer]{auth.ClientAPI, "read-upstream", 10 * time.Second, 64}
)

// TaskRange is up to Limit tasks of the Count in a user's upload.
type TaskRange struct {
	User                ids.User
	SHA256              string
	Size                int64
	Count, First, Limit int
}

// TaskPiece has one or more tasks, or else says what is wrong with their file.
type TaskPiece struct {
	Tasks   []byte // a weft.v1.Batch that has only those
	Refusal *apierr.Error
}

// FormerUser is one who has been revoked.
type FormerUser struct {
	Name  ids.User
	Added time.Time // what ended before this was an earlier holder's
}

// EndedApp is an application of a [FormerUser].
type EndedApp struct {
	ID   ids.App
	User ids.User
}

// Masters is what the leading appmaster knows of masters' credentials.
type Masters struct {
	Key     string // the public half of the key that it signs with
	Running []Master
}

// Master is one that may act.
type Master struct {
	Attempt ids.Attempt
	Node    ids.Node // empty if it is unmanaged
	Started time.Time
	Renewed bool // it is known to have credentials signed with that key
}

type reply[R any] struct {
	Value R
	Error string
}

func (c Call[Q, R]) subject() string { return "weft.operator." + c.name }

// Serve answers requests until ctx ends. Copies of a service share them.
func (c Call[Q, R]) Serve(ctx context.Context, conn *nats.Conn, handle func(context.Context, Q) (R, error)) error {
	sub, err := conn.QueueSubscribeSync(c.subject(), string(c.service))
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", c.subject(), err)
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	var handlers errgroup.Group
	handlers.SetLimit(c.atOnce)
	for {
		msg, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return errors.Join(err, handlers.Wait())
		}
		handlers.Go(func() (err error) {
			var answer reply[R]
			if answer.Value, err = c.answer(ctx, msg.Data, handle); err != nil {
				answer.Error = err.Error()
			}
			if data, err := json.Marshal(answer); err == nil {
				_ = msg.Respond(data) // its caller then reports the silence
			}
			return nil
		})
	}
}

func (c Call[Q, R]) answer(ctx context.Context, data []byte, handle func(context.Context, Q) (R, error)) (value R, err error) {
	var request Q
	if err := json.Unmarshal(data, &request); err != nil {
		return value, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	return handle(ctx, request)
}

// Ask makes a request once.
func (c Call[Q, R]) Ask(ctx context.Context, conn *nats.Conn, request Q) (R, error) {
	var answer reply[R]
	data, err := json.Marshal(request)
	if err != nil {
		return answer.Value, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience+time.Second) // so that the service's own account of a delay arrives
	defer cancel()
	msg, err := conn.RequestWithContext(ctx, c.subject(), data)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		err = fmt.Errorf("no %s answers; start one, or upgrade it if it is older than this command", c.service)
	case err != nil:
		err = fmt.Errorf("ask %s: %w", c.service, err)
	default:
		if err = json.Unmarshal(msg.Data, &answer); err == nil && answer.Error != "" {
			err = errors.New(answer.Error)
		}
	}
	return answer.Value, err
}

// Package session owns the translation of one Hadoop master's calls into those of a Weft master.
//
// A session is only in memory. After a restart of the gateway the master is told to register again, as it is
// after one of YARN's ResourceManager, and sends all its counts anew. The cluster has kept the rest.
package session

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/yarn/internal/counts"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/nodes"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Gateway is what all sessions share.
type Gateway struct {
	Mint      tokens.Mint
	Nodes     *nodes.Directory
	Inherited map[string]string    // the variables of containers
	Link      func(ids.App) string // to the master's pages, through the proxy
}

// Session is safe for concurrent use.
type Session struct {
	Attempt ids.Attempt
	User    ids.User

	gateway      Gateway
	user, master *rpc.Conn
	about        atomic.Pointer[About]
	finished     atomic.Bool
	stopped      sync.Map // the ids of live containers that the master has stopped at their nodes

	mu sync.Mutex
	*registration
}

// About is what a master says of itself, and Weft does not keep.
type About struct {
	Host     string
	Port     int32
	Pages    *url.URL // or nil
	Progress float32
}

// registration is all that a session knows once its master has registered.
type registration struct {
	welcome   *hadooppb.RegisterReply // until the first allocate, for a repeat
	keeps     bool                    // whether containers of earlier attempts are the master's
	view      *nodes.View
	table     *counts.Table
	blacklist blacklist

	// Updates up to seen are in replies that the master has got, and those up to read in last or next.
	seen, read string
	stored     [2]string // the two of them, as the cluster has them
	serial     uint64    // of the last commit

	last, next *hadooppb.AllocateReply // next outlives a call that fails

	// Changes that the cluster has not yet acknowledged.
	asks     []*weftv1.Ask
	cancels  []int64
	releases []string

	hidden    map[string]bool // containers that the master is never to hear of, by id
	requests  map[string]counts.Grant
	resizes   map[string]*hadooppb.UpdateRequest
	doomed    map[string]bool
	nodeKeys  map[listener]tokens.Key // of the last token that was sent for each
	masterKey tokens.Key
}

// New returns a session that calls the cluster as an attempt, and reads reports as its user.
func New(gateway Gateway, who tokens.Identity, user, master *rpc.Conn) *Session {
	s := &Session{Attempt: who.Attempt, User: who.User, gateway: gateway, user: user, master: master}
	s.about.Store(&About{})
	return s
}

// Close ends the session's connection. The attempt goes on.
func (s *Session) Close() { s.master.Close() }

// About returns what the master has last said.
func (s *Session) About() About { return *s.about.Load() }

// pagesOf returns nil for what is no link. YARN takes one with no scheme, and masters send "N/A" and the like.
func pagesOf(link string) *url.URL {
	if !strings.Contains(link, "://") {
		link = "http://" + link
	}
	u, err := url.Parse(link)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || link == "http://N/A" {
		return nil
	}
	return u
}

// Finish may be repeated.
func (s *Session) Finish(ctx context.Context, r *hadooppb.FinishRequest) error {
	verdict := weftv1.FinalStatus_Value(r.GetFinalStatus())
	if verdict == weftv1.FinalStatus_UNDEFINED {
		verdict = weftv1.FinalStatus_ENDED
	}
	request := &weftv1.FinishRequest{FinalStatus: verdict, Diagnostics: check.Cut(r.GetDiagnostics(), check.MaxDiagnostics)}
	err := s.master.Call(ctx, "finish", request, &weftv1.Reply{})
	if err == nil {
		s.finished.Store(true)
	}
	return err
}

// Finished reports whether the master has finished its application.
func (s *Session) Finished() bool { return s.finished.Load() }

// GiveUp fails the attempt, unless it has ended.
func (s *Session) GiveUp(ctx context.Context, silence time.Duration) error {
	request := &weftv1.FailAttemptRequest{AttemptId: s.Attempt.String(), Diagnostics: "its master has not called the Hadoop gateway for " + silence.String()}
	return s.user.Call(ctx, "attempt-fail", request, &weftv1.Reply{})
}

// change sends a request that reads and commits nothing.
func (s *Session) change(ctx context.Context, r *weftv1.AllocateRequest) error {
	r.ManualCommit, r.SkipUpdates = true, true
	return s.master.Call(ctx, "allocate", r, &weftv1.AllocateReply{})
}

// refused reports whether the cluster has turned a request down for what is in it.
func refused(err error) bool {
	_, answered := errors.AsType[*apierr.Error](err)
	return answered && !errors.Is(err, apierr.Stale)
}

// refusal gives such an error a class.
func refusal(class ipc.Class, err error) error {
	if refused(err) {
		return ipc.Throw(class, "%v", err)
	}
	return err
}

// idOf reads an id that the cluster wrote.
func idOf(text string) ids.Container {
	id, _ := ids.ParseContainer(text)
	return id
}

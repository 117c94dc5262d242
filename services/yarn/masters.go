package yarn

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/yarn/internal/session"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/shared/ids"
)

// maxSilence is how long a master may make no call. Its launcher keeps its attempt alive, so nothing else would end one that hangs.
const maxSilence = 10 * time.Minute

// renewTime is less than a server waits for a new client to say who it is.
const renewTime = time.Second

// masters holds the session of each attempt that has called lately.
type masters struct {
	config  config.Config
	users   *users
	gateway session.Gateway
	log     *zap.Logger

	mu   sync.Mutex
	open map[ids.Attempt]*activeSession
}

type activeSession struct {
	*session.Session
	at time.Time
}

func newMasters(cfg config.Config, users *users, gateway session.Gateway, log *zap.Logger) *masters {
	return &masters{config: cfg, users: users, gateway: gateway, log: log, open: map[ids.Attempt]*activeSession{}}
}

// of returns the session of a caller, and opens one if its attempt still acts.
func (m *masters) of(ctx context.Context, who tokens.Identity) (*session.Session, error) {
	if s := m.touch(who.Attempt, nil); s != nil {
		return s, nil
	}
	owner, err := m.users.get(who.User)
	if err != nil {
		return nil, err
	}
	creds, err := owner.MasterCredentials(ctx, who.Attempt)
	if err != nil {
		return nil, err
	}
	token := who.Attempt.String()
	identity := host.Identity(func() ([]byte, error) { // the key that signed the last ones may have been retired
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewTime)
		defer cancel()
		if renewed, err := owner.MasterCredentials(ctx, who.Attempt); err == nil {
			creds = renewed
		}
		return creds, nil
	})
	conn, err := dial(m.config, identity, bus.Master.Inbox(token), m.log)
	if err != nil {
		return nil, err
	}
	fresh := session.New(m.gateway, who, owner.Conn, bus.Master.Attach(conn, token, m.log))
	s := m.touch(who.Attempt, fresh)
	if s != fresh { // another call was quicker
		fresh.Close()
	}
	return s, nil
}

// touch notes a call, and returns the attempt's session. If it has none, that is fresh.
func (m *masters) touch(id ids.Attempt, fresh *session.Session) *session.Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h := m.open[id]; h != nil {
		fresh = h.Session
	}
	if fresh != nil {
		m.open[id] = &activeSession{fresh, time.Now()}
	}
	return fresh
}

// about returns what an attempt's master has said of itself, if it has called lately.
func (m *masters) about(id ids.Attempt) session.About {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h := m.open[id]; h != nil {
		return h.About()
	}
	return session.About{}
}

// progress returns what the masters that have called lately say that they have done, from 0 to 1, by application.
func (m *masters) progress() map[ids.App]float32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	all, latest := map[ids.App]float32{}, map[ids.App]int32{}
	for id, h := range m.open {
		if id.Number >= latest[id.App] {
			all[id.App], latest[id.App] = h.About().Progress, id.Number
		}
	}
	return all
}

// watch closes the sessions that have gone silent, which is how all of them end.
func (m *masters) watch(ctx context.Context) {
	for retry.Pause(ctx, maxSilence/20) == nil {
		for _, s := range m.silent() {
			call, cancel := context.WithTimeout(ctx, callTime)
			if err := s.GiveUp(call, maxSilence); err != nil {
				m.log.Debug("did not fail a silent attempt", zap.Stringer("attempt", s.Attempt), zap.Error(err))
			}
			cancel()
			s.Close()
		}
	}
}

func (m *masters) silent() (silent []*session.Session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, h := range m.open {
		if quiet := time.Since(h.at); quiet > maxSilence || quiet > callTime && h.Finished() {
			silent = append(silent, h.Session)
			delete(m.open, id)
		}
	}
	return silent
}

func (m *masters) close() {
	for _, h := range m.open {
		h.Close()
	}
}

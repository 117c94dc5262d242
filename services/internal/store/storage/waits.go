package storage

import (
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// waitSubject tells every copy why a node's request for an application was turned away.
	waitSubject = "weft.catalog-wait"

	// waitLife is longer than a node leaves between two tries, with the time that a try at S3 may take.
	waitLife = 12 * time.Second
)

// waits has the latest reason for each application.
type waits struct {
	mu     sync.Mutex
	latest map[string]wait
}

type wait struct {
	reason string
	at     time.Time
}

func (w *waits) hear(msg *nats.Msg) {
	app, reason, _ := strings.Cut(string(msg.Data), " ")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest == nil {
		w.latest = map[string]wait{}
	}
	if _, known := w.latest[app]; !known {
		maps.DeleteFunc(w.latest, func(_ string, old wait) bool { return time.Since(old.at) > waitLife })
	}
	w.latest[app] = wait{reason, time.Now()}
}

// apps returns the applications that have lately been refused for lack of room.
func (w *waits) apps() (apps []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for app, latest := range w.latest {
		if time.Since(latest.at) <= waitLife && strings.HasPrefix(latest.reason, noRoom) {
			apps = append(apps, app)
		}
	}
	return apps
}

// count returns how many applications have lately been refused for lack of room, and how many for another reason.
func (w *waits) count() (forRoom, others int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, latest := range w.latest {
		switch {
		case time.Since(latest.at) > waitLife:
		case strings.HasPrefix(latest.reason, noRoom):
			forRoom++
		default:
			others++
		}
	}
	return forRoom, others
}

// NoteWait lets an application's user see an error, if that makes its node wait and try again.
func (s *Store) NoteWait(app ids.App, err error) {
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && (refusal.Code == apierr.Limit || refusal.Code == apierr.Unavailable) {
		_ = s.js.Conn().Publish(waitSubject, []byte(app.String()+" "+refusal.Message)) // the next try says it again
	}
}

// Wait returns why an application's files or output could not be moved in the last few seconds, or nothing.
func (s *Store) Wait(app ids.App) string {
	s.waits.mu.Lock()
	defer s.waits.mu.Unlock()
	if w := s.waits.latest[app.String()]; time.Since(w.at) <= waitLife {
		return w.reason
	}
	return ""
}

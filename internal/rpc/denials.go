package rpc

import (
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/shared/apierr"
)

// denials tells calls that NATS has refused to pass on their request. NATS says so to the connection and not to the
// inbox, so a call would otherwise wait out its deadline.
//
// Only a token's calls listen. Its rights are a list of operations, which is as old as the cluster's keys.
type denials struct {
	mu        sync.Mutex
	bySubject map[string]chan struct{} // at most one for each operation
}

// next returns a channel that is closed when a subject is next refused.
func (d *denials) next(subject string) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bySubject == nil {
		d.bySubject = map[string]chan struct{}{}
	}
	if d.bySubject[subject] == nil {
		d.bySubject[subject] = make(chan struct{})
	}
	return d.bySubject[subject]
}

// hear is a [nats.ErrHandler].
func (d *denials) hear(_ *nats.Conn, _ *nats.Subscription, err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for subject, denied := range d.bySubject {
		if strings.Contains(err.Error(), strconv.Quote(subject)) {
			close(denied)
			delete(d.bySubject, subject)
		}
	}
}

func errDenied(op string) error {
	return apierr.New(apierr.Forbidden, "",
		"the cluster's keys do not allow a web token to ask for %s; after an upgrade, an admin must run `weft creds rotate services` to give the pages their new rights", op)
}

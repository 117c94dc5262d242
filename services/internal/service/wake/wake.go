// Package wake lets requests wait for a change to one thing without polling.
package wake

import (
	"context"
	"sync"
	"time"
)

// Set holds the requests that wait, by the key of what they wait for. The zero value is ready.
type Set[K comparable] struct {
	mu      sync.Mutex
	waiting map[K]*signal
}

type signal struct {
	changed chan struct{}
	waiters int
}

// Wake makes everything that waits for key look again.
func (s *Set[K]) Wake(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sig := s.waiting[key]; sig != nil {
		close(sig.changed)
		delete(s.waiting, key)
	}
}

// WakeAll is [Set.Wake] for every key.
func (s *Set[K]) WakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sig := range s.waiting {
		close(sig.changed)
	}
	clear(s.waiting)
}

// Until calls look, and again after each Wake of key, until it is done or fails. It also returns, with
// no error, when the wait is over. A Wake during a look is not missed.
func (s *Set[K]) Until(ctx context.Context, key K, wait time.Duration, look func() (done bool, err error)) error {
	over := time.NewTimer(wait)
	defer over.Stop()
	for {
		sig := s.join(key)
		done, err := look()
		if !done && err == nil {
			select {
			case <-sig.changed:
			case <-over.C:
				done = true
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		s.leave(key, sig)
		if done || err != nil {
			return err
		}
	}
}

func (s *Set[K]) join(key K) *signal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[K]*signal{}
	}
	sig := s.waiting[key]
	if sig == nil {
		sig = &signal{changed: make(chan struct{})}
		s.waiting[key] = sig
	}
	sig.waiters++
	return sig
}

func (s *Set[K]) leave(key K, sig *signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sig.waiters--
	if sig.waiters == 0 && s.waiting[key] == sig {
		delete(s.waiting, key)
	}
}

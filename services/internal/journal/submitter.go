package journal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/lease"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// maxWaiting bounds the commands that wait for a write. Beyond it, callers wait their turn.
	maxWaiting = 4096
	// A message takes no further command once it has this many bytes.
	commandsFull = 512 << 10
)

// Submitter appends commands, and waits for their outcomes. Those that arrive while a write is in
// flight share the next one.
type Submitter struct {
	follower *Follower
	queue    chan *journalpb.Command

	mu      sync.Mutex
	ticket  uint64 // starts at random, so that copies of services do not take each other's outcomes
	waiting map[uint64]chan *journalpb.Outcome
}

// newSubmitter returns a submitter that hears of outcomes through f, which must not be running yet.
func newSubmitter(f *Follower) *Submitter {
	s := &Submitter{
		follower: f, queue: make(chan *journalpb.Command, maxWaiting),
		ticket: rand.Uint64(), waiting: map[uint64]chan *journalpb.Outcome{},
	}
	f.outcomes = s.deliver
	return s
}

// Submit returns a command's outcome, once the follower's state shows it. A refusal is an *apierr.Error.
func (s *Submitter) Submit(ctx context.Context, command *journalpb.Command) (*journalpb.Outcome, error) {
	done := make(chan *journalpb.Outcome, 1)
	s.mu.Lock()
	s.ticket++
	ticket := s.ticket
	s.waiting[ticket] = done
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, ticket)
	}()

	select {
	case s.queue <- &journalpb.Command{Ticket: ticket, Kind: command.GetKind()}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case outcome := <-done:
		return outcome, apierr.FromProto(outcome.GetError())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// ClaimTerm commits a new leader's term. Once it returns, the state holds all that earlier leaders saw.
func (s *Submitter) ClaimTerm(ctx context.Context, role journalpb.Role, term state.Term) error {
	claim := &journalpb.Command{Kind: &journalpb.Command_ClaimTerm{ClaimTerm: &journalpb.ClaimTerm{Role: role, Term: uint64(term)}}}
	return retry.Do(ctx, s.follower.journal.log, "reach the scheduler", func(ctx context.Context) error {
		_, err := s.Submit(ctx, claim)
		if errors.Is(err, apierr.Stale) {
			return retry.Final(fmt.Errorf("%w: %w", lease.ErrStandDown, err))
		}
		return err
	})
}

func (s *Submitter) deliver(outcomes []*journalpb.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, outcome := range outcomes {
		if done, ok := s.waiting[outcome.GetTicket()]; ok {
			done <- outcome
			delete(s.waiting, outcome.GetTicket())
		}
	}
}

// run writes commands until ctx ends.
func (s *Submitter) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case command := <-s.queue:
			commands := []*journalpb.Command{command}
			for size := proto.Size(command); size < commandsFull && len(s.queue) > 0; size += proto.Size(command) {
				command = <-s.queue
				commands = append(commands, command)
			}
			s.write(ctx, commands)
		}
	}
}

func (s *Submitter) write(ctx context.Context, commands []*journalpb.Command) {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	data, err := proto.Marshal(&journalpb.Commands{Commands: commands})
	if err == nil {
		_, err = s.follower.journal.js.Publish(ctx, CommandSubject, data)
	}
	if err == nil {
		return
	}
	failure := apierr.Proto(apierr.New(apierr.Unavailable, "", "the request may or may not have been stored (%v); send it again", err))
	if streams.Full(err) {
		failure = apierr.Proto(apierr.New(apierr.Unavailable, "", "%s is full of requests that wait for the scheduler; check that one runs, and send this again", commandStream))
	}
	outcomes := make([]*journalpb.Outcome, len(commands))
	for i, command := range commands {
		outcomes[i] = &journalpb.Outcome{Ticket: command.GetTicket(), Error: failure}
	}
	s.deliver(outcomes)
}

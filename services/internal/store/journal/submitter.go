package journal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/delay"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/store/streams"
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
	waiting map[uint64]pending
}

// newSubmitter returns a submitter that hears of outcomes through f, which must not be running yet.
func newSubmitter(f *Follower) *Submitter {
	s := &Submitter{
		follower: f, queue: make(chan *journalpb.Command, maxWaiting),
		ticket: rand.Uint64(), waiting: map[uint64]pending{},
	}
	f.outcomes = s.deliver
	return s
}

// pending is a command that has no outcome yet.
type pending struct {
	stored chan struct{} // closed once it is on disk
	done   chan *journalpb.Outcome
}

// What a command may wait for.
const (
	waitsForStore     = "NATS has not stored the request; " + retry.CheckNATS
	waitsForScheduler = "the scheduler has not taken the request; check that one is running, and read its log"
)

// Submit returns a command's outcome, once the follower's state shows it. A refusal is an *apierr.Error.
func (s *Submitter) Submit(ctx context.Context, command *journalpb.Command) (*journalpb.Outcome, error) {
	return s.SubmitOrLeave(ctx, command, 0)
}

// SubmitOrLeave is [Submitter.Submit], but returns no outcome and no error if the command has been on disk
// for patience and the scheduler has not answered. With 0 it waits on.
func (s *Submitter) SubmitOrLeave(ctx context.Context, command *journalpb.Command, patience time.Duration) (*journalpb.Outcome, error) {
	p := pending{make(chan struct{}), make(chan *journalpb.Outcome, 1)}
	s.mu.Lock()
	s.ticket++
	ticket := s.ticket
	s.waiting[ticket] = p
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, ticket)
	}()

	delay.Note(ctx, waitsForStore)
	select {
	case s.queue <- &journalpb.Command{Ticket: ticket, Kind: command.GetKind()}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var leave <-chan time.Time
	for {
		select {
		case <-p.stored:
			delay.Note(ctx, waitsForScheduler)
			p.stored = nil
			if patience > 0 {
				leave = time.After(patience)
			}
		case outcome := <-p.done:
			delay.Note(ctx, "")
			return outcome, apierr.FromProto(outcome.GetError())
		case <-leave:
			return nil, nil //nolint:nilnil // as documented
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Attended reports whether a command is a submission that must not be applied once its caller may have gone.
func Attended(command *journalpb.Command) bool {
	r := command.GetSubmit().GetRequest()
	return r.GetAttended() && !r.GetWithdraw()
}

// HeldUp returns the refusal of such a command.
func HeldUp() error {
	return apierr.New(apierr.Unavailable, "", "the cluster has been held up, and takes a submission only from a caller who is still there; send it again")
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
		if p, ok := s.waiting[outcome.GetTicket()]; ok {
			p.done <- outcome
			delete(s.waiting, outcome.GetTicket())
		}
	}
}

func (s *Submitter) markStored(commands []*journalpb.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, command := range commands {
		if p, ok := s.waiting[command.GetTicket()]; ok {
			close(p.stored)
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
		s.markStored(commands)
		return
	}
	failure := apierr.Proto(apierr.New(apierr.Unavailable, "", "the request may or may not have been stored (%v); %s, and send it again", err, retry.CheckNATS))
	if streams.Full(err) {
		failure = apierr.Proto(apierr.New(apierr.Unavailable, "", "%s is full of requests that wait for the scheduler; check that one runs, and send this again", commandStream))
	}
	outcomes := make([]*journalpb.Outcome, len(commands))
	for i, command := range commands {
		outcomes[i] = &journalpb.Outcome{Ticket: command.GetTicket(), Error: failure}
	}
	s.deliver(outcomes)
}

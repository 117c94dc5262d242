package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

// ErrFenced means that the journal does not end where the writer left it.
var ErrFenced = errors.New("another writer has moved the journal")

// Writer appends batches, one at a time: pipelined writes would let two rivals interleave.
type Writer struct {
	journal *Journal
	end     Position
}

// NewWriter returns a writer that goes on from end.
func NewWriter(j *Journal, end Position) *Writer { return &Writer{journal: j, end: end} }

// End returns the sequence of the last batch.
func (w *Writer) End() uint64 { return w.end.Sequence }

// Size returns about how many bytes of its stream a batch takes.
func Size(batch *journalpb.Batch) int { return proto.Size(batch) + storedOverhead }

// Append chains a batch to the last, and returns once it is on disk. It waits out an outage.
// After an error the writer, and any state that includes the batch, must be dropped.
func (w *Writer) Append(ctx context.Context, batch *journalpb.Batch) error {
	return w.AppendUnless(ctx, batch, func() error { return nil })
}

// AppendUnless is [Writer.Append], but gives up if giveUp returns an error before any try. An earlier one may have stored the batch.
func (w *Writer) AppendUnless(ctx context.Context, batch *journalpb.Batch, giveUp func() error) error {
	batch.Format, batch.PreviousHash = Format, w.end.link()
	data, err := proto.Marshal(batch)
	if err != nil {
		return fmt.Errorf("encode a batch: %w", err)
	}
	sequence := w.end.Sequence + 1
	err = retry.Do(ctx, w.journal.log, "append to the journal", func(ctx context.Context) error {
		if err := giveUp(); err != nil {
			return retry.Final(err)
		}
		// The fence makes it safe to send again what may have been stored: at most one copy gets in.
		_, err := w.journal.js.Publish(ctx, EventSubject, data, jetstream.WithExpectLastSequence(w.end.Sequence))
		if streams.WrongSequence(err) {
			return w.readBack(ctx, sequence, data)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("append batch %d: %w", sequence, err)
	}
	w.end = Position{Sequence: sequence, Hash: sha256.Sum256(data)}
	return nil
}

func (w *Writer) readBack(ctx context.Context, sequence uint64, data []byte) error {
	stream, err := w.journal.js.Stream(ctx, EventStream)
	if err != nil {
		return err
	}
	stored, err := stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !bytes.Equal(stored.Data, data) {
		return retry.Final(ErrFenced)
	}
	return err
}

// Queued is a command, and the position of the one after it.
type Queued struct {
	Command *journalpb.Command
	Next    CommandPosition
}

// ReadCommands sends the commands from a position on, a message at a time, until ctx ends.
//
// It passes over a message that is missing or cannot be read. That loses nothing: no caller is told
// that a command was taken until its outcome is in the journal.
func (j *Journal) ReadCommands(ctx context.Context, from CommandPosition, out chan<- []Queued) error {
	held, err := j.held(ctx, commandStream)
	if err == nil && held.LastSeq < from.Sequence { // new commands would take numbers that count as covered
		j.log.Warn(commandStream+" has lost its end, so check the disk; callers send their requests again", zap.Uint64("end", held.LastSeq), zap.Uint64("covered", from.Sequence))
		err = j.purge(ctx, commandStream, from.Sequence+1)
	}
	if err != nil {
		return err
	}
	return j.tail(ctx, commandStream, from.Sequence, func(sequence uint64, data []byte) error {
		var message journalpb.Commands
		if err := proto.Unmarshal(data, &message); err != nil {
			j.log.Warn("passed over a message that holds no commands", zap.Uint64("sequence", sequence), zap.Error(err))
			return nil
		}
		var queued []Queued
		for i, command := range message.GetCommands() {
			if sequence > from.Sequence || uint32(i) >= from.Index {
				queued = append(queued, Queued{command, CommandPosition{sequence, uint32(i) + 1}})
			}
		}
		select {
		case out <- queued:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

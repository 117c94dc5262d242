package natsserver

import (
	"context"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/stall"
)

// diskPollInterval is how often a full disk is tried.
const diskPollInterval = 500 * time.Millisecond

// supervise returns nil when ctx ends, or else why the server cannot go on.
//
// After a write has failed, NATS refuses every later one to that stream, and one of several servers turns JetStream
// off. Only a start clears either. It then reads its files as after a crash, and so has all that it acknowledged.
func (s *Server) supervise(ctx context.Context) error {
	for ctx.Err() == nil {
		log := s.current.Load().log
		noRoom := log.noRoom
		if s.private {
			noRoom = nil
		}
		select {
		case <-ctx.Done():
			return log.fatal()
		case <-log.failed:
			if s.private || !lacksRoom(log.failure.Error()) {
				return log.failure
			}
		case <-noRoom:
		}
		if err := s.recover(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// recover starts NATS again once there is room. Until then it carries messages, and says that its disk is full.
func (s *Server) recover(ctx context.Context) error {
	s.log.Errorf("%s; until then nothing is stored there, and afterwards NATS goes on by itself", s.fullDisk())
	s.full.Store(true)
	defer s.full.Store(false)
	if err := s.announce(); err != nil {
		s.log.Warnf("cannot tell the services that the disk is full: %v", err)
	}
	for {
		if err := retry.Pause(ctx, diskPollInterval); err != nil {
			return err
		}
		if !s.disk.hasRoom() {
			continue
		}
		options, err := s.readOptions()
		if err != nil {
			return err
		}
		s.log.Warn("the disk has room, so NATS starts again")
		s.shutDown(s.current.Load())
		if err := s.boot(options); err == nil || !lacksRoom(err.Error()) {
			return err
		}
	}
}

func (s *Server) fullDisk() string { return "the disk is full: " + s.where() }

func (s *Server) where() string {
	host, _ := os.Hostname() // the folder alone still helps
	return fmt.Sprintf("%s:%s needs %d MiB free", host, s.disk.dir, leastRoom>>20)
}

// announce puts a full disk in the server's metadata, which services can read though nothing can be stored.
//
// A server that is alone reloads its options, and goes on serving reads. One of several is turning JetStream off, and
// a reload would turn it on again halfway through that, and panic. So an instance without JetStream stands in for it.
func (s *Server) announce() error {
	failed := s.current.Load()
	mark := func(options *server.Options) *server.Options {
		metadata := map[string]string{stall.FullKey: s.where()}
		maps.Copy(metadata, options.Metadata)
		options.Metadata = metadata
		return options
	}
	if failed.options.Cluster.Port == 0 {
		options := failed.options.Clone()
		options.TrustedKeys = nil // NATS fills them in from the operator, and refuses to be given both
		return failed.ReloadOptions(mark(options))
	}
	options, err := s.readOptions()
	if err != nil {
		return err
	}
	s.shutDown(failed)
	options.JetStream = false
	return s.boot(mark(options))
}

// noteLimit keeps what an instance may hold, and has promised its streams, for the next.
func (s *Server) noteLimit(in *instance) {
	config := in.JetStreamConfig()
	if _, reserved, err := in.JetStreamReservedResources(); err == nil && config != nil && in.ownLimit {
		s.disk.raiseLimit(max(config.MaxStore, reserved))
	}
}

package natsserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/host"
)

// overLimit is what NATS logs when it holds all that it reckoned, at its start, that its disk could.
const overLimit = "JetStream file resource limits exceeded for server"

// natsLog passes on the log of one instance, which is the only place where NATS tells of every write that fails.
// A fatal error ends the instance, not the process.
type natsLog struct {
	*zap.SugaredLogger
	ownLimit bool

	failed, noRoom chan struct{} // each is closed at the first such line
	failure        error
	failOnce       sync.Once
	noRoomOnce     sync.Once
}

func newNATSLog(log *zap.SugaredLogger, ownLimit bool) *natsLog {
	return &natsLog{SugaredLogger: log, ownLimit: ownLimit, failed: make(chan struct{}), noRoom: make(chan struct{})}
}

func (l *natsLog) Noticef(format string, args ...any) { l.Infof(format, args...) }

func (l *natsLog) Tracef(format string, args ...any) { l.Debugf(format, args...) }

func (l *natsLog) Warnf(format string, args ...any) { l.watch(l.Warn, format, args) }

func (l *natsLog) Errorf(format string, args ...any) { l.watch(l.Error, format, args) }

func (l *natsLog) Fatalf(format string, args ...any) {
	l.failOnce.Do(func() {
		l.failure = host.BadAddress(fatalError{"NATS: " + fmt.Sprintf(format, args...), args})
		close(l.failed)
	})
}

// fatalError is a fatal line of the log. It wraps the errors among the line's arguments.
type fatalError struct {
	line string
	args []any
}

func (e fatalError) Error() string { return e.line }

func (e fatalError) Unwrap() (causes []error) {
	for _, arg := range e.args {
		if cause, ok := arg.(error); ok {
			causes = append(causes, cause)
		}
	}
	return causes
}

// watch passes on only the first line about a lack of room. Every write that is tried again would add one.
func (l *natsLog) watch(write func(...any), format string, args []any) {
	line := fmt.Sprintf(format, args...)
	switch {
	case tellsOfNoRoom(format, args) || l.ownLimit && line == overLimit:
		l.noRoomOnce.Do(func() {
			write(line)
			close(l.noRoom)
		})
	case !closed(l.noRoom) || !lacksRoom(line):
		write(line)
	}
}

func (l *natsLog) fatal() error {
	if closed(l.failed) {
		return l.failure
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// tellsOfNoRoom does not read the whole line, since a client can have words of its own logged.
func tellsOfNoRoom(format string, args []any) bool {
	critical := strings.Contains(strings.ToLower(format), "critical write error")
	return slices.ContainsFunc(args, func(arg any) bool {
		err, ok := arg.(error)
		return ok && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || critical && lacksRoom(err.Error()))
	})
}

// lacksRoom reads an error's text, since NATS keeps only that of many a cause.
func lacksRoom(text string) bool {
	return strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error())
}

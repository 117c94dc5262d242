package cli

import (
	"fmt"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// UsageError is a fault in the command line, or in a file that it names.
type UsageError struct{ Err error }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{Err: fmt.Errorf(format, args...)} }

func (e UsageError) Error() string { return e.Err.Error() }

func (e UsageError) Unwrap() error { return e.Err }

// ExitError ends the command with the status of a process in a container, and with no message.
type ExitError status.Exit

func (e ExitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// ExitAs turns the end of such a process into that of a command.
func ExitAs(exit status.Exit, diagnostics string) error {
	switch {
	case exit == status.ExitSuccess:
		return nil
	case exit < 0:
		return fmt.Errorf("it ended with exit status %d%s", exit, Because(diagnostics))
	case diagnostics != "":
		Note("%s", Plain(diagnostics))
	}
	return ExitError(exit)
}

// Verdict turns the end of an application into that of a command.
func Verdict(id ids.App, final status.Final, diagnostics string) error {
	if final == status.Succeeded {
		return nil
	}
	return fmt.Errorf("%s %s%s", id, final, Because(diagnostics))
}

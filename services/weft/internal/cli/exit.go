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

// Verdict turns the end of an application into that of a command.
func Verdict(id ids.App, final status.Final, diagnostics string) error {
	if final == status.Succeeded {
		return nil
	}
	return fmt.Errorf("%s %s%s", id, final, Because(diagnostics))
}

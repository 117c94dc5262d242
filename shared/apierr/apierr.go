// Package apierr owns the error that a cluster gives for a failed request.
//
// Match its kind with errors.Is and a [Code], and read its details with errors.As:
//
//	if errors.Is(err, apierr.Stale) { … }
package apierr

import (
	"errors"
	"fmt"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Code is a kind of failure.
type Code string //nolint:errname // like syscall.Errno, it is a code first, and an error for errors.Is

// The kinds of failure.
//
//nolint:errname // they have the protocol's names
const (
	Invalid     Code = "INVALID"     // the request is malformed, or has a value that is not allowed
	NotFound    Code = "NOT_FOUND"   // it names something that does not exist
	Forbidden   Code = "FORBIDDEN"   // the caller may not do this
	Stale       Code = "STALE"       // the attempt, session or cursor has been superseded
	Conflict    Code = "CONFLICT"    // it contradicts the present state
	Limit       Code = "LIMIT"       // it passes a stated limit
	Unavailable Code = "UNAVAILABLE" // no answer came in time; it may have been applied
	Internal    Code = "INTERNAL"    // a fault in Weft
)

func (c Code) Error() string { return string(c) }

// Error is a failed request.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Field   string `json:"field"` // the path of the field at fault, if there is one
	Retry   bool   `json:"retry"` // whether the same request may succeed later
}

// New returns an [*Error] with a formatted message.
func New(code Code, field, format string, args ...any) error {
	return &Error{Code: code, Field: field, Message: fmt.Sprintf(format, args...), Retry: code == Unavailable}
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Proto returns err as it is sent. One that holds no [*Error] is Internal.
func Proto(err error) *weftv1.Error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{Code: Internal, Message: err.Error()}
	}
	return &weftv1.Error{
		Code:    weftv1.Error_Code(weftv1.Error_Code_value[string(e.Code)]),
		Message: strings.ToValidUTF8(e.Message, "\uFFFD"),
		Field:   strings.ToValidUTF8(e.Field, "\uFFFD"),
		Retry:   e.Retry,
	}
}

// FromProto reverses [Proto].
func FromProto(e *weftv1.Error) error {
	if e == nil {
		return nil
	}
	return &Error{Code: Code(e.GetCode().String()), Message: e.GetMessage(), Field: e.GetField(), Retry: e.GetRetry()}
}

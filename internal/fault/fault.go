// Package fault defines the one error shape that users see: Bolt's {kind, msg, details}.
package fault

import (
	"context"
	"errors"
	"fmt"
)

// Kind classifies an error for programs. Kinds are part of the JSON contract.
type Kind string

// Code is Bolt's issue code, which narrows a Kind.
type Code string

// Error is a failure as it appears under "_error". Msg says what, where and how to mend it,
// and never holds a secret.
type Error struct {
	Kind    Kind           `json:"kind"`
	Msg     string         `json:"msg"`
	Details map[string]any `json:"details"`
	Code    Code           `json:"issue_code,omitempty"`

	// Headline, if set, stands for a long Msg in a run's log and progress. It is one line, and no
	// more fit for history than Msg is.
	Headline string `json:"-"`
	// Transient marks a cause that may pass by itself, such as a refused connection.
	Transient bool `json:"-"`
	// Foreign marks an error that a user's code made. Whatever its kind, it may hold a secret.
	Foreign bool `json:"-"`
}

// New builds an error from a sentence.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Msg: fmt.Sprintf(format, args...), Details: map[string]any{}}
}

func (e *Error) Error() string { return e.Msg }

// WithCode sets the issue code.
func (e *Error) WithCode(code Code) *Error {
	e.Code = code
	return e
}

// WithHeadline sets the headline.
func (e *Error) WithHeadline(headline string) *Error {
	e.Headline = headline
	return e
}

// With adds a detail.
func (e *Error) With(key string, value any) *Error {
	if e.Details == nil {
		e.Details = map[string]any{}
	}
	e.Details[key] = value
	return e
}

// Retryable marks the cause as one that may pass.
func (e *Error) Retryable() *Error {
	e.Transient = true
	return e
}

// From returns the Error in err's chain, or wraps an unclassified error.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return New(Unexpected, "%v", err)
}

// Is reports whether err is an Error of the given kind.
func Is(err error, kind Kind) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Kind == kind
}

// IsTransient reports whether trying again could help.
func IsTransient(err error) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Transient
}

// CauseOr prefers the reason why ctx ended to the error that its end caused.
func CauseOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

package transport

import (
	"context"
	"fmt"
	"maps"

	"github.com/rivet/rivet/internal/fault"
)

func connectError(code fault.Code, format string, args ...any) *fault.Error {
	return fault.New(fault.Connect, format, args...).WithCode(code)
}

func (r *route) String() string {
	switch {
	case r.Jump != nil:
		return r.address() + " through " + r.Jump.address()
	case r.ProxyCommand != "":
		return r.address() + " through its ProxyCommand"
	}
	return r.address()
}

func unreachable(r *route, format string, args ...any) *fault.Error {
	return connectError(fault.CodeConnect, "Failed to connect to %s: %s.", r, fmt.Sprintf(format, args...)).Retryable()
}

func timedOut(r *route, awaited string) error {
	return unreachable(r, "timed out after %s waiting for %s (connect-timeout sets the limit)", r.Timeout, awaited)
}

func connectionLost(r *route) error {
	return connectError(fault.CodeConnect, "The connection to %s was lost.", r).Retryable()
}

func interrupted(ctx context.Context, r *route) error {
	return unreachable(r, "%v", context.Cause(ctx))
}

func errSessionClosed() error {
	return connectError(fault.CodeConnect, "The session was closed before its command ended.").Retryable()
}

func errPoolClosed() error {
	return connectError(fault.CodeConnect, "No connection can be made, because Rivet is shutting down.").Retryable()
}

// ownCopy lets each of the callers who waited for one connection add to its error.
func ownCopy(err error) error {
	failure := *fault.From(err)
	failure.Details = maps.Clone(failure.Details)
	return &failure
}

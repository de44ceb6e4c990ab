package transport

import "github.com/rivet/rivet/internal/fault"

func connectError(code fault.Code, format string, args ...any) *fault.Error {
	return fault.New(fault.Connect, format, args...).WithCode(code)
}

func errSessionClosed() error {
	return connectError(fault.CodeConnect, "The session was closed before its command ended.").Retryable()
}

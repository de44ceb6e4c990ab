package labtest

import "testing"

// Shutdown is a lab host whose shutdown command only notes its arguments. The test restarts it.
type Shutdown struct{ host Host }

// StandInForShutdown replaces the host's shutdown command, which has no init system to ask.
func StandInForShutdown(t testing.TB, host string) Shutdown {
	t.Helper()
	Run(t, host, `rm -f /usr/sbin/shutdown; cat >/usr/sbin/shutdown <<'END'; chmod 755 /usr/sbin/shutdown
#!/bin/sh
echo "$(printf '[%s]' "$@")" >>/var/log/shutdowns
END
: >/var/log/shutdowns`)
	return Shutdown{Host(host)}
}

// Requests has a line for each call, such as "[-r][now]". It is empty while the host is down.
func (s Shutdown) Requests() string {
	noted, _ := s.host.Run("cat /var/log/shutdowns")
	return noted
}

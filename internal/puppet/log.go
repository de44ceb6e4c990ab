package puppet

import "strings"

// Level is one of Puppet's levels of logging, as Puppet spells it.
type Level string

// The levels that Rivet tells apart.
const (
	LevelDebug   Level = "debug"
	LevelWarning Level = "warning"
	LevelError   Level = "err"
)

// Log is one thing that Puppet logged.
type Log struct {
	Level Level `json:"level"`
	// Source is the path of the resource or property that logged it, in a report.
	Source  string `json:"source"`
	Message string `json:"message"`
}

// String gives the message after its level, as Puppet prints it.
func (l Log) String() string {
	if l.Level == "" {
		return l.Message
	}
	return strings.ToUpper(string(l.Level[:1])) + string(l.Level[1:]) + ": " + l.Message
}

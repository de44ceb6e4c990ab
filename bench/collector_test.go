package bench

import "testing"

// BenchmarkLateCollection shows what internal/lategc saves. Setting GOGC turns it off.
func BenchmarkLateCollection(b *testing.B) {
	project, _ := labProject(b, 1)
	startServer(b, project)
	command := []string{"starter", "command", "run", "true", "-t", "h1"}
	compare(b, project, "command run true, by garbage collection", shortWork**rounds,
		&contender{name: "rivet, GOGC=100", command: append([]string{"env", "GOGC=100"}, command...)},
		&contender{name: "rivet", command: append([]string{"env", "GOGC="}, command...)},
	)
}

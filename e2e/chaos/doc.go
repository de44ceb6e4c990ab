// Package chaos injects seeded faults into runs, and checks Rivet's guarantees after each round.
// docs/reliability.md describes the method.
package chaos

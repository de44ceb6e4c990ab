//go:build paired

package main

import "github.com/rivet/rivet/internal/temporal/localserver"

// provideServer leaves the local server to the worker that is shipped beside this program.
// Initialising Temporal's packages would otherwise be most of the cost of starting.
func provideServer() { localserver.ServeFrom("worker") }

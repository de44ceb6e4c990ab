//go:build !paired

package main

import "github.com/rivet/rivet/internal/temporal/localserver/daemon"

// provideServer makes this program the local server too, so that it works when built alone.
func provideServer() { daemon.RunIfRequested() }

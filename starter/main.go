// Command starter runs Rivet's workflows on a Bolt project, and shows what they did.
package main

import (
	"os"

	"github.com/rivet/rivet/internal/cli"
	_ "github.com/rivet/rivet/internal/lategc" // Most commands end before they need a collection.
)

func main() {
	provideServer()
	os.Exit(cli.Main(os.Args[1:]))
}

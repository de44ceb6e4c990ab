// Command starter runs Rivet's workflows on a Bolt project, and shows what they did.
package main

import (
	"context"
	"os"

	_ "github.com/rivet/rivet/internal/lategc" // Most commands end before they need a collection.
)

func main() {
	provideServer()
	os.Exit(execute(context.Background(), os.Args[1:], newConsole()))
}

// Command tier sorts tests into the fast and the slow, for scripts/test. A test is slow if it names
// labtest, pgtest, built or harness, itself or through anything that its package's tests declare.
//
//	tier list fast|slow PATTERN...       print the tier's tests
//	tier packages fast|slow PATTERN...   print the packages that have any
//	tier run fast|slow BINARY ARG...     run them; this is for `go test -exec`
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

func main() {
	err := errors.New("usage: tier list|packages|run fast|slow ARGUMENT")
	commands := map[string]func(tier, []string) error{"list": printTests, "packages": printPackages, "run": run}
	if arguments := os.Args[1:]; len(arguments) > 2 && commands[arguments[0]] != nil {
		if wanted := tier(arguments[1]); wanted == fast || wanted == slow {
			err = commands[arguments[0]](wanted, arguments[2:])
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tier:", err)
		os.Exit(1)
	}
}

func printTests(wanted tier, patterns []string) error {
	return eachPackage(wanted, patterns, func(name string, tests []string) {
		for _, test := range tests {
			fmt.Println(name, test)
		}
	})
}

func printPackages(wanted tier, patterns []string) error {
	if err := refuseTheServer(patterns); err != nil {
		return err
	}
	return eachPackage(wanted, patterns, func(name string, _ []string) { fmt.Println(name) })
}

func eachPackage(wanted tier, patterns []string, take func(name string, tests []string)) error {
	packages, err := goList("{{.ImportPath}} {{.Dir}}", patterns)
	if err != nil {
		return err
	}
	for _, line := range packages {
		name, dir, _ := strings.Cut(line, " ")
		tests, err := sortTests(dir)
		if err != nil {
			return err
		}
		if names := namesIn(wanted, tests); len(names) > 0 {
			take(name, names)
		}
	}
	return nil
}

func namesIn(wanted tier, tests map[string]tier) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tests)), func(name string) bool { return tests[name] != wanted })
}

// refuseTheServer keeps Temporal's server, which takes minutes to compile, out of every test binary.
func refuseTheServer(patterns []string) error {
	packages, err := goList(`{{.ImportPath}} {{join .Deps " "}}`, append([]string{"-test"}, patterns...))
	for _, line := range packages {
		name, dependencies, _ := strings.Cut(line, " ")
		if tested, isTest := strings.CutSuffix(name, ".test"); isTest && strings.Contains(dependencies, "go.temporal.io/server/") {
			err = errors.Join(err, fmt.Errorf("the tests of %s link Temporal's server. Have built.Main provide one instead", tested))
		}
	}
	return err
}

func goList(format string, arguments []string) ([]string, error) {
	command := exec.Command("go", append([]string{"list", "-f", format}, arguments...)...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), err
}

// run becomes the test binary, less the other tier's tests. `go test` starts it in the package's directory.
func run(wanted tier, argv []string) error {
	tests, err := sortTests(".")
	if err != nil {
		return err
	}
	other := map[tier]tier{fast: slow, slow: fast}[wanted]
	skip := "-test.skip=^(" + strings.Join(namesIn(other, tests), "|") + ")$"
	if err := os.Setenv("RIVET_TEST_TIER", string(wanted)); err != nil {
		return err
	}
	return syscall.Exec(argv[0], slices.Insert(argv, 1, skip), os.Environ())
}

package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALineIsReadAsBoltReadsIt(t *testing.T) {
	for given, want := range map[string]string{
		"-t a command run id":                     "command run --targets=a -- id",
		"command run id -vc5 -u=x":                "command run --verbose --concurrency=5 --user==x -- id",
		"command run id -p --help":                "command run --password=--help -- id",
		"command run help --pass=a=b --no-host":   "command run --password=a=b --no-host-key-check -- help",
		"command --canary 1 run id --inventory i": "command run --canary=1 --inventoryfile=i -- id",
		"script run s -t a -- -t b":               "script run --targets=a -- s -t b",
		"task show -t a --verbose --canary 1":     "task show --canary=1 --",
		"apply -e code --noop":                    "apply --catch-errors --execute=code --noop --",
		"help plan run site":                      "plan run --help",
		"plan rnu site -t a":                      "plan rnu",
	} {
		line, err := readBoltLine(newRoot(&app{}), strings.Fields(given))
		require.NoError(t, err, given)
		arguments, err := line.arguments()
		require.NoError(t, err, given)
		assert.Equal(t, want, strings.Join(arguments, " "))
	}
}

func TestTheManualListsEveryCommandAndFlagOfBolts(t *testing.T) {
	page, err := os.ReadFile("../../docs/from-bolt.md")
	require.NoError(t, err)
	listed := func(pattern string) bool { return regexp.MustCompile("(?m)^\\|.*`" + pattern + "`").Match(page) }
	for name := range boltFlags {
		assert.True(t, listed(`--(\[no-\])?`+strings.TrimPrefix(name, "no-")), "no table has --%s", name)
	}
	for _, noun := range newRoot(&app{}).Commands() {
		if !slices.Contains(boltNouns, noun.Name()) {
			continue
		}
		assert.True(t, noun.HasSubCommands() || listed(noun.Name()), "no table has %s", noun.Name())
		for _, verb := range noun.Commands() {
			assert.True(t, listed(pathOf(verb)), "no table has %s", pathOf(verb))
		}
	}
}

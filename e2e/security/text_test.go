package security

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const (
	// awkwardName means something to a shell, to SQL and to Markdown.
	awkwardName = "[a](b)<i>';DROP\"runs\";--$(id>ran)`id>ran`"
	// awkward also means something to a terminal, which a target's name may not. It is a valid file name.
	awkward = awkwardName + " \x1b]0;title\a\x1b[2J"
)

func TestAwkwardTextStaysText(t *testing.T) {
	t.Parallel()
	quoted, err := json.Marshal(awkwardName)
	require.NoError(t, err)
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml":                 `targets: [{uri: h2, name: ` + string(quoted) + `}]`,
		"tasks/echo.sh":                  "#!/bin/sh\nprintf %s \"$PT_text\"; printf %s \"$PT_text\" >&2; exit 1\n",
		"echo.sh":                        "#!/bin/sh\nprintf %s \"$1$TEXT\"\n",
		"modules/site/lib/facter/odd.rb": "Facter.add(:odd) { setcode { File.read('/root/odd') } }",
		awkward:                          "content",
	})
	labtest.Run(t, "h2", "printf %s "+shellquote.Word(awkward)+" >/root/odd")
	var runs []string
	run := func(status string, arguments ...string) map[string]any {
		result := project.Run(append(arguments, "-t", "all", "--stream")...).Expect(status)
		assertInert(t, result.Outcome, arguments)
		runs = append(runs, result.ID)
		return result.Item(awkwardName).Value
	}

	assert.Equal(t, awkward, run("completed", "command", "run", "cat /root/odd")["stdout"])
	assert.Equal(t, awkward+awkward, run("completed", "script", "run", "echo.sh", awkward, "--env-var", "TEXT="+awkward)["stdout"])
	assert.Equal(t, awkward, run("failed", "task", "run", "demo::echo", "text="+awkward)["_output"])
	run("completed", "file", "upload", awkward, "/root/"+awkward)
	run("completed", "file", "download", "/root/"+awkward, "fetched")
	fetched, _ := filepath.Glob(filepath.Join(project.Dir, "fetched", "*", "*"))
	require.Len(t, fetched, 1)
	assert.Equal(t, awkward, filepath.Base(fetched[0]))
	assert.Equal(t, "content", project.Read(strings.TrimPrefix(fetched[0], project.Dir)))
	run("completed", "facts", "refresh")
	assert.Equal(t, awkward, project.Run("facts", "show", "-t", "all").Item(awkwardName).Value["odd"])

	views := [][]string{{"inventory", "show", "--detail"}, {"facts", "show", "-t", "all"}, {"facts", "query", ".odd"}}
	for _, id := range runs {
		views = append(views, []string{"run", "show", id}, []string{"run", "logs", id})
	}
	for _, view := range views {
		outcome := project.Starter(view...)
		assert.Contains(t, outcome.Stdout, "DROP", view)
		assertInert(t, outcome, view)
	}

	refused := project.Starter("command", "run", "true", "-t", awkward)
	assert.NotZero(t, refused.Exit)
	assertInert(t, refused, nil)

	var labels string
	for _, event := range allEvents(t, connect(t, project), runs...) {
		for _, payload := range [][]byte{event.GetUserMetadata().GetSummary().GetData(), event.GetUserMetadata().GetDetails().GetData()} {
			var label string
			if json.Unmarshal(payload, &label) == nil {
				labels += label + "\n"
			}
		}
	}
	assert.Contains(t, labels, `\[a\](b)\<i\>`)
	assert.NotRegexp(t, `\[a\]|<i>|\x1b`, labels)

	assert.Empty(t, labtest.Run(t, "h2", "find /root /tmp /var/tmp -name ran"))
	assert.NoFileExists(t, filepath.Join(project.Dir, "ran"))
}

func assertInert(t *testing.T, outcome harness.Outcome, arguments []string) {
	assert.NotRegexp(t, `[\x1b\a]`, outcome.Stdout+outcome.Stderr, "%q", arguments)
}

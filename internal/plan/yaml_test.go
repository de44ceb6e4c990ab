package plan_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func newYAMLDriver(t *testing.T, source string, files rig.Files) *driver {
	t.Helper()
	d := newDriver(t, "", files)
	require.NoError(t, os.Remove(d.Path("plans/init.pp")))
	d.Write("plans/init.yaml", source)
	return d
}

func TestYAMLTextStaysText(t *testing.T) {
	d := newYAMLDriver(t, `
parameters: {n: {default: 4}}
steps:
  - {name: plain, command: echo $HOME, targets: a}
  - name: ending
    command: echo "done"
    targets: a
return:
  - $plain.first['stdout']
  - $ending.first['stdout']
  - "say \"$n\""
  - "#$n \\$n $(date) 5$"
  - "${[$n, 5].join(\"}\")}\n${{'a' => 1}['a']}"
  - 2024-01-02
  - :word
  - 1 + ${
`, nil)
	assert.JSONEq(t, `["echo $HOME", "echo \"done\"", "say \"4\"", "#4 \\4 $(date) 5$", "4}5\n1", "2024-01-02", ":word", "1 + ${"]`, d.value())
}

func TestAYAMLPlanIsReplayedAndCatchesItsCallee(t *testing.T) {
	d := newYAMLDriver(t, `steps:
  - message: once
  - {name: caught, plan: 'demo::inner', catch_errors: true}
  - name: after
    eval: |
      $unused = 1
      run_command('after', a)
return: [$caught.kind, "${caught.details['file']}", "${after.first['stdout']}"]
`, rig.Files{"plans/inner.yaml": "steps:\n\n  - {command: fails, targets: a, description: Fail}\n"})
	callOf := func() record.Call {
		part, err := d.Store.Run(t.Context(), d.open[0])
		require.NoError(t, err)
		return part.Call()
	}
	d.advance()
	assert.Equal(t, "Fail (inner.yaml:3)", callOf().Summary())
	d.end(0, record.Result{Status: wire.Failure, Error: fault.New(fault.Connect, "no")})
	d.crash()
	d.advance()
	assert.Equal(t, "run_command (init.yaml:7)", callOf().Summary())
	d.crash()
	assert.JSONEq(t, `["bolt/run-failure", "", "after"]`, d.value())
	assert.Equal(t, []string{"once"}, d.messages())
}

func TestPlansAreReadHoweverTheyWereSaved(t *testing.T) {
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	wide := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(windows(text))
		require.NoError(t, err)
		return encoded
	}
	const yaml = "steps: []\nreturn: |\n  'é\n  b'\n"
	d := newDriver(t, windows("plan demo() {\n return([demo::f(), 'é\nb'] + [a, b, c].map |$name| { run_plan(\"demo::${name}\") })\n}\n"), rig.Files{
		"functions/f.pp": windows("function demo::f() { 'é\nb' }\n"),
		"plans/a.yaml":   windows(yaml), "plans/b.yaml": wide(yaml), "plans/c.pp": wide("plan demo::c() { return 'é\nb' }\n"),
	})
	assert.JSONEq(t, `["é\nb", "é\nb", "é\nb", "é\nb", "é\nb"]`, d.value())
}

func describe(t *testing.T, files rig.Files) map[string]plan.Description {
	t.Helper()
	labtest.Need()
	r := rig.New(t, files)
	content, err := site.Read(r.Site.Project, site.Reading{})
	require.NoError(t, err)
	described, err := plan.Describe(t.Context(), r.Site, content, plan.Names(content.Modules, []string{"demo::*"}))
	require.NoError(t, err)
	byName := map[string]plan.Description{}
	for _, one := range described {
		byName[strings.TrimPrefix(one.Name, "demo::")] = one
	}
	return byName
}

func TestABadPlanIsRefusedWithItsLine(t *testing.T) {
	const invalid, fatal, first = "bolt/invalid-plan", "bolt/pal-error", "steps:\n- eval: 1\n"
	cases := map[string]struct {
		source  string
		kind    fault.Kind
		line    json.Number
		message string
	}{
		"empty.yaml":     {"", fatal, "1", "holds no map"},
		"alias.yaml":     {"steps: &s []\nreturn: *s", fatal, "2", "alias *s"},
		"latin.yaml":     {"steps: []\n# caf\xe9", fatal, "2", "not UTF-8"},
		"deep.yaml":      {"steps: []\nreturn: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), fatal, "2", "limit of 100"},
		"type.yaml":      {"steps: []\nparameters:\n  a: {type: 'Array['}", fatal, "3", "parameter 'a'"},
		"bare_type.yaml": {"steps: []\nparameters:\n  a: String", invalid, "3", "must be a map"},
		"return.yaml":    {"steps: []\nreturn: $a +", "bolt/evaluation-error", "2", "does not parse"},
		"text.yaml":      {first + "- uptime", invalid, "3", "Step 2"},
		"name.yaml":      {first + "- eval: 1\n  name: Big", invalid, "4", "'Big' cannot be a name"},
		"block.yaml":     {first + "- eval: |\n    $a = 1\n    $b = }\n    $c", invalid, "5", "does not parse"},
		"quoted.yaml":    {first + `- message: "${a +}"`, invalid, "3", "does not parse"},
		"upload.yaml":    {first + "- {upload: a, targets: a}", invalid, "3", "needs 'destination'"},
		"option.yaml":    {first + "- {eval: 1, run_as: a}", invalid, "3", "takes no 'run_as'"},
		"twice.yaml":     {first + "- {task: a, targets: a, noop: true, parameters: {_noop: true}}", invalid, "3", "both 'noop'"},
		"env.yaml":       {first + "- {command: a, targets: a, env_vars: $all}", invalid, "3", "written out as a map"},
		"untitled.yaml":  {first + "- targets: a\n  resources:\n  - {type: file}", invalid, "5", "resource 1 has no title"},
		"ambiguous.yaml": {first + "- targets: a\n  resources:\n  - {file: /a, ensure: absent}", invalid, "5", "'file' and 'ensure'"},
		"syntax.pp":      {"plan demo::syntax() {\n  $a =\n}", fatal, "3", "Syntax error"},
	}
	files := rig.Files{}
	for name, c := range cases {
		files["plans/"+name] = c.source
	}
	described := describe(t, files)
	for name, c := range cases {
		stem, _, _ := strings.Cut(name, ".")
		if problem := described[stem].Error; assert.NotNil(t, problem, name) {
			assert.Equal(t, c.kind, problem.Kind, name)
			assert.Contains(t, problem.Msg, c.message, name)
			assert.Equal(t, c.line, problem.Details["line"], name)
			assert.Contains(t, problem.Details["file"], "/plans/"+name)
		}
	}
}

func TestAPlanIsDescribedAsItIsWritten(t *testing.T) {
	described := describe(t, rig.Files{"plans/old.yml": "steps: []", "plans/odd-name.pp": "", "plans/a/b.pp": `# Licence, é

# Does things.
# @summary
#   Two
#   lines
# @param sum First
#   and more
# @example
#   not the text
# @private true
plan demo::a::b (
  Integer $sum = 1 + 2, # a comment, é
  $mapped = [1, 2].map |$i, $j| { $i },
  Struct[{a => Pattern[/,\)/]}] $chosen = $sum ? { default => "é${sum}" },
  Sensitive $last # the end
) { }`})
	assert.Equal(t, map[string]plan.Description{"a::b": {
		Name: "demo::a::b", Summary: "Two\nlines", Docstring: "Does things.", Private: true, Parameters: []plan.Parameter{
			{Name: "sum", Type: "Integer", Default: json.RawMessage(`"1 + 2"`), Description: "First\nand more"},
			{Name: "mapped", Type: "Any", Default: json.RawMessage(`"[1, 2].map |$i, $j| { $i }"`)},
			{Name: "chosen", Type: `Struct[{a => Pattern[/,\)/]}]`, Default: json.RawMessage(`"$sum ? { default => \"é${sum}\" }"`)},
			{Name: "last", Type: "Sensitive", Sensitive: true},
		},
	}}, described)
}

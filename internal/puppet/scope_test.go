package puppet

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
)

func TestABlockReadsOnlyTheTargetsThatItUses(t *testing.T) {
	compiler := start(t, newProject(t, nil).config())
	var asked []Query
	var unreadable error
	block := Manifest{Name: "/plans/init.pp", Line: 3, Column: 3, Scope: &Scope{
		Variables: []byte(`{"resources": [], "variables": {"role": "plan's", "zone": "plan's", "token": "made-up",
			"peers": [{"__rivet": ["target", "a"]}, {"__rivet": ["target", "b"]}]}}`),
		Secrets: []string{"made-up"},
		Read: func(_ context.Context, query Query) ([]byte, error) {
			asked = append(asked, query)
			return []byte(`{"host": "b.test", "port": 22}`), unreadable
		},
	}}
	block.Code = "plan p() {\r\n  apply('x') { fail('the other block') }\r\n  apply('y') { notice($token)\r\n" +
		"    notify { seen: message => \"${peers[1].host}:${peers[1].port} ${role} ${zone}\" } }\r\n}"
	web := &target.Target{Name: "web", Vars: data.Map{"role": "target's"}, Facts: data.Map{"zone": "fact's"}}

	catalog, err := compiler.Compile(t.Context(), block, web, []byte("{}"))
	require.NoError(t, err)
	assert.Equal(t, data.Map{"seen": "b.test:22 plan's fact's"}, notices(t, catalog))
	assert.Equal(t, []Query{{Target: "b"}}, asked)
	assert.Equal(t, []Log{
		{Level: LevelWarning, Message: "The target variable $role is hidden by a plan variable of the same name"},
		{Level: LevelWarning, Message: "The plan variable $zone is hidden by a fact of the same name"},
		{Level: "notice", Message: masked},
	}, catalog.Logs)

	// The store's outage is no fault of the manifest's, so the step must be tried again.
	unreadable = errors.New("the store is away")
	_, err = compiler.Compile(t.Context(), block, web, []byte("{}"))
	assert.Equal(t, unreadable, err)
}

func TestAManifestHasWhatNeedsNoPlan(t *testing.T) {
	compiler := start(t, newProject(t, map[string]string{
		"files/note":        "text",
		"manifests/init.pp": "class site (Boltlib::TargetSpec $peers) { notify { peers: message => $peers =~ Array[Target] } }",
	}).config())
	compile := func(code string) (Catalog, error) {
		return compiler.Compile(t.Context(), sitePP(code), &target.Target{Name: "web"}, []byte("{}"))
	}
	catalog, err := compile(`class { site: peers => ['a'] }
		ctrl::sleep(0)
		notify { files: message => [file::read('site/note'), file::exists('site/none'), dir::children('site/files'), system::env('NO_SUCH')] }`)
	require.NoError(t, err)
	assert.Equal(t, data.Map{"peers": false, "files": []any{"text", false, []any{"note"}, nil}}, notices(t, catalog))

	// Its own names come first.
	catalog, err = compile("type Result = String\ndefine target() { notify { $title: } }\nfunction vars() { 'own' }\ntarget { assert_type(Result, vars()): }")
	require.NoError(t, err)
	assert.Contains(t, notices(t, catalog), "own")

	_, err = compile("out::message('x')")
	assert.ErrorContains(t, err, "Only a plan can call out::message")
}

package install

import (
	"archive/tar"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/testing/forgetest"
)

func TestTheLockHoldsUntilForcedAndNeedsNoNetwork(t *testing.T) {
	t.Parallel()
	p := newProject(t, "acme/app", release("acme/app", "1.0.0", needs{"acme/lib": ">= 1.0.0 < 2.0.0"}),
		release("acme/lib", "1.10.0", nil), release("acme/lib", "1.9.0", nil), release("acme/lib", "1.11.0-rc1", nil), release("acme/lib", "2.0.0", nil))
	const first = "acme/app 1.0.0, acme/lib 1.10.0"
	assert.Equal(t, first, p.install(Locked), "it is on the last page")
	assert.Contains(t, p.files()["Puppetfile"], "moduledir '.modules'\n\nmod 'acme/app', '1.0.0'\nmod 'acme/lib', '1.10.0'\n")

	p.forge.Publish(release("acme/lib", "1.12.0", nil))
	p.forge.Requests()
	require.NoError(t, os.RemoveAll(filepath.Join(p.dir, moduleDirName)))
	assert.Equal(t, first, p.install(Locked))
	assert.Empty(t, p.forge.Requests())

	cached, err := filepath.Glob(p.cache + "/forge/*/acme-app-1.0.0/*")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(cached[0], []byte("damaged"), 0o600))
	assert.Equal(t, "acme/app 1.0.0, acme/lib 1.12.0", p.install(Force))
	assert.Contains(t, p.forge.Requests(), "/v3/files/acme-app-1.0.0.tar.gz")
}

func TestAddingMovesNoLockedModuleIfItCanHelpIt(t *testing.T) {
	t.Parallel()
	p := newProject(t, "acme/lib", release("acme/lib", "1.0.0", nil))
	p.install(Locked)
	p.forge.Publish(release("acme/lib", "2.0.0", nil), release("acme/new", "1.0.0", needs{"acme/lib": "2.x"}),
		release("acme/app", "1.0.0", needs{"acme/lib": ">= 1.0.0"}), release("acme/app", "2.0.0", needs{"acme/lib": "2.x"}))
	_, err := p.installer().Add(t.Context(), "acme/app")
	require.NoError(t, err)
	assert.Equal(t, "acme/app 1.0.0, acme/lib 1.0.0", p.install(Locked))
	_, err = p.installer().Add(t.Context(), "acme/new")
	require.NoError(t, err)
	assert.Equal(t, "acme/app 1.0.0, acme/lib 2.0.0, acme/new 1.0.0", p.install(Locked))
	assert.Equal(t, "name: demo\nmodules: [acme/lib, acme/app, acme/new]\n", p.files()[projectFileName])
}

func TestPassingMishapsAreRiddenOut(t *testing.T) {
	t.Parallel()
	app := release("acme/app", "1.0.0", nil)
	for name, mishap := range map[string]forgetest.Mishap{
		"too many requests": forgetest.Times(2, forgetest.Status(http.StatusTooManyRequests)),
		"a cut list":        forgetest.Times(1, forgetest.Cut),
		"a cut download":    forgetest.On("/files/", forgetest.Times(1, forgetest.Cut)),
		"a redirect":        forgetest.RedirectTo(forgetest.New(t, app).URL),
	} {
		p := newProject(t, "acme/app", app)
		p.forge.Suffer(mishap)
		assert.Equal(t, "acme/app 1.0.0", p.install(Locked), name)
	}
}

func TestTheTokenGoesThroughTheProxyToTheForgeAlone(t *testing.T) {
	t.Parallel()
	app := release("acme/app", "1.0.0", nil)
	p := newProject(t, "acme/app", app)
	p.settings = data.Map{"proxy": p.forge.URL, "forge": data.Map{"baseurl": "http://forge.invalid", "authorization_token": "Bearer s3cret"}}
	var sent sync.Map
	p.forge.Suffer(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if sent.Store(r.Host, r.Header.Get("Authorization")); r.Host == "forge.invalid" && strings.Contains(r.URL.Path, "/files/") {
			forgetest.RedirectTo("http://files.forge.invalid")(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	p.install(Locked)
	for host, want := range map[string]string{"forge.invalid": "Bearer s3cret", "files.forge.invalid": ""} {
		got, _ := sent.Load(host)
		assert.Equal(t, want, got, host)
	}
}

func TestDownloadsRunSideBySide(t *testing.T) {
	t.Parallel()
	p := newProject(t, "acme/a, acme/b", release("acme/a", "1.0.0", nil), release("acme/b", "1.0.0", nil))
	meeting := make(chan bool)
	p.forge.Suffer(forgetest.On("/files/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case meeting <- true:
		case <-meeting:
		case <-r.Context().Done():
		}
		next.ServeHTTP(w, r)
	}))
	assert.Equal(t, "acme/a 1.0.0, acme/b 1.0.0", p.install(Locked))
}

func file(name string) forgetest.Entry {
	return forgetest.Entry{Header: tar.Header{Name: name, Mode: 0o644}, Content: "{}"}
}

func link(kind byte, name, to string) forgetest.Entry {
	return forgetest.Entry{Header: tar.Header{Name: name, Typeflag: kind, Linkname: to}}
}

func packed(entries ...forgetest.Entry) forgetest.Module {
	return forgetest.Module{Name: "acme/bad", Version: "1.0.0", Archive: forgetest.Pack(append(entries, file("bad/metadata.json"))...)}
}

func TestAFailedInstallChangesNothing(t *testing.T) {
	t.Parallel()
	outside, plain := t.TempDir(), release("acme/bad", "1.0.0", nil)
	for want, c := range map[string]struct {
		module forgetest.Module
		mishap forgetest.Mishap
	}{
		`"../../../escaped" lies outside`: {module: packed(file("../../../escaped"))},
		`/escaped" lies outside`:          {module: packed(file(outside + "/escaped"))},
		"other members are written to it": {module: packed(link(tar.TypeSymlink, "bad/out", outside), file("bad/out/escaped"))},
		"hard link to a file outside":     {module: packed(link(tar.TypeLink, "bad/file", "../../Puppetfile"))},
		"more than the limit":             {module: packed(forgetest.Entry{Header: tar.Header{Name: "bad/huge", Size: maxUnpacked + 1}})},
		"Could not unpack acme/bad":       {module: forgetest.Module{Name: "acme/bad", Version: "1.0.0", Archive: []byte("<html>")}},
		"does not match its digest":       {plain, forgetest.Rewrite(func(body []byte) []byte { return make([]byte, len(body)) })},
		"cut short":                       {plain, forgetest.Cut},
		"404 Not Found":                   {plain, forgetest.Status(http.StatusNotFound)},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "acme/app", release("acme/app", "1.0.0", nil))
			p.install(Locked)
			p.forge.Publish(c.module, release("acme/app", "2.0.0", nil))
			if c.mishap != nil {
				p.forge.Suffer(forgetest.On("/files/acme-bad", c.mishap))
			}
			p.list("acme/app, acme/bad")
			before := p.files()
			require.ErrorContains(t, p.try(Force), want)
			assert.Equal(t, before, p.files())
			assert.NoFileExists(t, outside+"/escaped")
		})
	}
}

func TestOnlyLinksWithinAModuleAreKept(t *testing.T) {
	t.Parallel()
	p := newProject(t, "acme/bad", packed(link(tar.TypeSymlink, "bad/in", "metadata.json"), link(tar.TypeSymlink, "bad/out", "../../Puppetfile")))
	p.install(Locked)
	assert.Equal(t, "{}", p.files()[".modules/bad/in"])
	assert.NotContains(t, p.files(), ".modules/bad/out")
	assert.Contains(t, strings.Join(p.warnings, "\n"), "installed without out")
}

func TestADirectoryThatCannotBeExchangedIsRefilled(t *testing.T) {
	t.Parallel()
	p := newProject(t, "acme/app", release("acme/app", "1.0.0", nil), release("acme/lib", "1.0.0", nil))
	p.adjust = func(i *Installer) { i.exchange = func(string, string) error { return errors.ErrUnsupported } }
	p.install(Locked)
	p.list("acme/lib")
	assert.Equal(t, "acme/lib 1.0.0", p.install(Force))

	// This is what a kill in the midst of that leaves.
	before, moduleDir := p.files(), filepath.Join(p.dir, moduleDirName)
	require.NoError(t, duplicate(moduleDir, moduleDir+".installing/backup"))
	require.NoError(t, os.Remove(moduleDir+"/lib/metadata.json"))
	p.list("acme/absent")
	require.Error(t, p.try(Force))
	p.list("acme/lib")
	assert.Equal(t, before, p.files())
}

func TestAGitModuleIsLockedToItsCommit(t *testing.T) {
	t.Parallel()
	repository := forgetest.NewRepository(t)
	fork := release("ours/app", "1.0.0", needs{"acme/lib": "1.x"})
	fork.Files = map[string]string{"tasks/go.sh": "#!/bin/sh\n", ".gitattributes": "tasks export-ignore\n"}
	first := repository.Commit(fork)
	listed := func(ref string) string { return "acme/user, {git: '" + repository.URL + "', ref: " + ref + "}" }
	p := newProject(t, listed("main"), release("acme/lib", "1.0.0", nil), release("acme/user", "1.0.0", needs{"acme/app": ">= 1.0.0"}))
	const rest = ", acme/lib 1.0.0, acme/user 1.0.0"
	assert.Equal(t, "app "+first[:12]+rest, p.install(Locked), "it stands in for acme/app")
	info, err := os.Stat(filepath.Join(p.dir, ".modules/app/tasks/go.sh"))
	require.NoError(t, err)
	assert.NotZero(t, info.Mode()&0o100)

	fork.Version = "1.1.0"
	second := repository.Commit(fork)
	assert.Equal(t, "app "+first[:12]+rest, p.install(Locked))
	assert.Equal(t, "app "+second[:12]+rest, p.install(Force))

	p.list(listed("v1.0.0"))
	p.install(Locked)
	assert.Contains(t, strings.Join(p.warnings, "\n"), "is not the project's ref, v1.0.0")
	assert.Equal(t, "app "+first[:12]+rest, p.install(Force))
	for ref, want := range map[string]string{"absent": `no branch, tag or commit "absent"`, "--upload-pack=x": "is not a branch, a tag or a commit"} {
		p.list(listed(ref))
		assert.ErrorContains(t, p.try(Force), want)
	}
}

func TestAPuppetfileIsReadAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", release("acme/app", "1.0.0", nil), release("acme/app", "2.0.0", nil), release("acme/lib", "3.0.0", nil))
	const text = "forge 'https://forge.puppet.com'\n\n# Ours\nmod(\"acme-app\",\n  '1.0.0') # pinned\nmod 'acme/lib', :latest"
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		p.write("Puppetfile", saved)
		assert.Equal(t, "acme/app 1.0.0, acme/lib 3.0.0", p.install(NoResolve))
		assert.Empty(t, p.warnings)
	}
	for line, want := range map[string]string{
		`mod "acme/#{name}"`: "does not run a Puppetfile's Ruby", "mod 'acme/lib', '1.x'": "A range belongs in",
		"mod 'other/app'": "there is already a module named app", "mod 'x', svn: 'URL'": "the option svn", "mod 'lib'": "has no owner",
	} {
		p.write("Puppetfile", "mod 'acme/app'\n"+line+"\n")
		assert.Regexp(t, "Puppetfile:2: .*"+want, p.try(NoResolve))
	}
}

package inventory

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

func TestSelect(t *testing.T) {
	for pattern, want := range map[string]string{
		"all":                   "app1 app20 app3 Store1.example.net app2* [2001:db8::1]:22",
		"storage":               "Store1.example.net app20 app3",
		"spare":                 "",
		"app3, a1\tleader,,app": "app3 app1 app20",
		"app?":                  "app1 app3",
		"app2*":                 "app20 app2*",
		"literal,app2*":         "app2* [2001:db8::1]:22",
		"{APP,store}1*,app3":    "app1 Store1.example.net app3",
		"{app{1,3},x}":          "app1 app3",
		"app[1,3]":              "app1 app3",
		"app[!1-2]":             "app3",
		`app2\*`:                "app2*",
		"can*":                  "app1",
		"lead*":                 "app1",
		"spa*":                  "",
		"[2001:db8::1]:22":      "[2001:db8::1]:22",
		"ssh://[::1] typo":      "ssh://[::1] typo",

		"storage,!app20":              "Store1.example.net app3",
		"!app20 storage app20":        "Store1.example.net app3",
		"app?,!leader":                "app3",
		"all,!storage,!literal":       "app1",
		"storage,literal,!app2*":      "Store1.example.net app3 [2001:db8::1]:22",
		"literal,![2001:db8::1]:22":   "app2*",
		"storage,!{app3,store*}":      "app20",
		"app1,!spare,!app3":           "app1",
		"app1,!app1":                  "",
		"new,ssh://u@x,!ssh://u:pw@x": "new",
	} {
		assert.Equal(t, strings.Fields(want), selected(t, fleet(t), pattern), pattern)
	}
}

func TestExcluding(t *testing.T) {
	assert.Equal(t, []string{"web", "!a !{b,c}", "!d"}, Excluding([]string{"web"}, []string{"a,{b,c}", " ", "d"}))
	assert.Empty(t, Excluding(nil, []string{"a"}), "an empty list of targets stays empty")
}

func TestAdHocTargetsJoinAll(t *testing.T) {
	inventory := fleet(t)
	selected(t, inventory, "new:2200")
	assert.True(t, inventory.IsAdHoc("new:2200"))
	assert.False(t, inventory.IsAdHoc("app1"))
	assert.Contains(t, selected(t, inventory, "all"), "new:2200")
	assert.NotContains(t, inventory.Names(), "new:2200")
	assert.Contains(t, inventory.Names(), "leader")
	assert.Equal(t, []string{"all", "app", "backup", "canary", "literal", "spare", "storage"}, inventory.Groups())

	options := get(t, inventory, "new:2200").Options
	assert.Equal(t, []any{"all", "new", 2200}, []any{options.User, options.Host, options.Port})
}

func TestBadPatterns(t *testing.T) {
	for pattern, kind := range map[string]fault.Kind{
		"none*": kindWildcard, "app[1": kindWildcard, "{app1,app3": kindWildcard, "[::1]": kindWildcard,
		strings.Repeat("{,a}", 200) + "!": kindWildcard,
		"::1":                             fault.Parse, "a:99999": fault.Parse, "-oProxyCommand=x": fault.Parse, "ssh://": fault.Parse,
		"a\x1b": fault.Parse, "ssh://u:hunter2,x@a": fault.Parse, "u:hunter2*,x@a": kindWildcard,
		"hôte":  kindInvalid,
		"!app1": fault.Usage, "all,!ap1": kindWildcard, "all,!none*": kindWildcard, "all,! app1": kindWildcard,
		"all,!u:hunter2@a": kindWildcard, "!u:hunter2@a": fault.Usage,
	} {
		_, err := fleet(t).Select([]string{pattern})
		require.True(t, fault.Is(err, kind), "%s: %v", pattern, err)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), "\x1b")
	}
}

func TestParseURI(t *testing.T) {
	for text, want := range map[string]address{
		"a":                          {host: "a", safe: "a"},
		"a_b:2222":                   {host: "a_b", port: 2222, safe: "a_b:2222"},
		"SSH://[fe80::1%25eth0]:22":  {scheme: "ssh", host: "fe80::1%eth0", port: 22, safe: "SSH://[fe80::1%25eth0]:22"},
		`dom\u:50%+a@b:c@h`:          {user: `dom\u`, password: "50%+a@b:c", host: "h", safe: `dom\u@h`},
		"u%40x:%2F@[::1]":            {user: "u@x", password: "/", host: "::1", safe: "u%40x@[::1]"},
		"file:///etc/devices/a.conf": {scheme: "file", safe: "file:///etc/devices/a.conf"},
	} {
		got, err := parseURI(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestHasPassword(t *testing.T) {
	for pattern, want := range map[string]bool{
		"u:p@h": true, "web,ssh://u:p@h:22": true, "ssh://u:p,q@h": true, "u:p q@h": true, "!ssh://u:p !q@h": true,
		"web": false, "u@h:22": false, "a:22,u@b": false, "ssh://a ssh://u@[::1]:22": false,
	} {
		assert.Equal(t, want, HasPassword(pattern), pattern)
	}
}

func TestExpandArguments(t *testing.T) {
	source := sourceOf(t, "")
	t.Chdir(source.Project.Dir)
	write(t, source, "list", "\ufeff# new hosts\r\na, b\r\n\r\n  c\t# spare\r\n")
	write(t, source, "utf16", "\xff\xfed\x00\r\x00\n\x00")
	write(t, source, "latin1", "a\nh\xf4te\n")
	write(t, source, "long", generated(maxTargets, "host%d"))
	write(t, source, "repeats", strings.Repeat("a,", data.MaxValues+1))

	patterns, err := ExpandArguments([]string{"web", "@list", "-", "@utf16"}, strings.NewReader("u@h\n"))
	require.NoError(t, err)
	assert.Equal(t, []string{"web", "a, b", "c", "u@h", "d"}, patterns)

	for argument, want := range map[string]string{
		"@absent": "Could not read absent", "@latin1": "latin1: line 2 is not UTF-8", "@long": "limit of 100000",
		"@repeats": "limit of 2500000",
	} {
		_, err := ExpandArguments([]string{argument}, nil)
		assert.ErrorContains(t, err, want)
	}
}

// Whatever is typed is either refused as bad input, or selects targets that their names select again.
func FuzzSelect(f *testing.F) {
	for _, seed := range []string{"all", "{a,b}*", "app[^1]", "[", `\`, "a,,b c", "ssh://u:p@[::1]:22", "u:p@h*", "é*", "{[,]}", "web,!c"} {
		f.Add(seed)
	}
	source := sourceOf(f, "groups: [{name: web, targets: [a1, {name: b1, alias: c}]}]")
	f.Fuzz(func(t *testing.T, pattern string) {
		inventory := load(t, source)
		names, err := inventory.Select([]string{pattern})
		if err != nil {
			require.Contains(t, []fault.Kind{fault.Parse, fault.Usage, kindWildcard, kindInvalid}, fault.From(err).Kind)
			return
		}
		require.Equal(t, names, selected(t, inventory, names...))
		for _, name := range names {
			require.False(t, HasPassword(name), name)
		}
	})
}

// A password stays out of names and errors whatever surrounds it, and survives percent-encoding.
func FuzzPassword(f *testing.F) {
	for _, seed := range []string{"", "@", ":", "/", "?#", "%", "%zz", "[", "://", " ", "\x00é"} {
		f.Add(seed, "h:22")
		f.Add("x", seed)
	}
	const marker = "hunter2"
	f.Fuzz(func(t *testing.T, noise, host string) {
		if strings.Contains(host, marker) {
			return
		}
		password := marker + noise + marker
		uri, err := parseURI("ssh://u:" + password + "@" + host)
		require.NotContains(t, uri.safe+uri.host+uri.user, marker)
		if err != nil {
			require.NotContains(t, err.Error(), marker)
		}
		uri, err = parseURI("u:" + url.PathEscape(password) + "@h")
		require.NoError(t, err)
		require.Equal(t, address{user: "u", password: password, host: "h", safe: "u@h"}, uri)
	})
}

package markdown_test

import (
	"flag"
	"html"
	"strings"
	"testing"

	render "github.com/gomarkdown/markdown"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rivet/rivet/internal/markdown"
)

// rendered uses the Web UI's renderer, whose defaults are the Web UI's settings.
func rendered(source string) string {
	return strings.ReplaceAll(string(render.ToHTML([]byte(source), nil, nil)), "\n", "")
}

// staysText tries the text in each place where a run puts it.
func staysText(t require.TestingT, text string) {
	escaped, want := markdown.Escape(text), strings.TrimSpace(text)
	for source, frame := range map[string][2]string{
		escaped:                             {"<p>", "</p>"},
		"- " + escaped:                      {"<ul><li>", "</li></ul>"},
		"- **" + escaped + "** failed: why": {"<ul><li><strong>", "</strong> failed: why</li></ul>"},
	} {
		inner := strings.TrimSuffix(strings.TrimPrefix(rendered(source), frame[0]), frame[1])
		require.NotContains(t, inner, "<", source)
		require.Equal(t, want, html.UnescapeString(inner), source)
	}
}

func TestMarkupStaysText(t *testing.T) {
	for _, text := range []string{
		"**bold** _slanted_ ~~gone~~ `code`", "<b>x</b><img src=x>", "[link](http://a.example)", "![image](http://a.example/x.png)",
		"http://a.example HTTPS://b.example ftp://c.example mailto:me@a.example", "<http://a.example>", "&amp; &#60; &copy;",
		"# heading", "- item", "+ item", "1. item", "> quote", "---", ": term", "a | b", "$x$ and $y$", `C:\dir\`, "    indented",
		"add --timeout", "10.1.0.1/24", "1/2", "wait...", "(c) (TM)", "résumé 東京",
	} {
		staysText(t, text)
	}
}

func TestAnyMixStaysText(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "3000"))
	pieces := append(strings.Split("\\`*_[]<>#|~!&${}-+:.()/^=@;% 12acé", ""), "http", "://", "mailto:", "amp;", "tm")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "pieces"), "")
		if strings.TrimSpace(text) != "" {
			staysText(t, text)
		}
	})
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	const text = "Failed to connect to web-1.example.com:22 (10.0.0.1): connection refused."
	assert.Equal(t, text, markdown.Escape(text))
}

func TestTextKeepsToOneLine(t *testing.T) {
	assert.Equal(t, "a  b c d", markdown.Escape("a\r\nb\x1bc\u202ed\n"))
}

func TestPlaceholdersAreNotFilledIn(t *testing.T) {
	assert.NotContains(t, markdown.Escape("{runId}"), "{runId}")
}

func TestAPageLinkKeepsItsAddress(t *testing.T) {
	const address = "http://[::1]:9464/runs/demo-drift-2027-01-05T09:30:00Z_(a)"
	assert.Contains(t, rendered(markdown.PageLink(address)), `<a href="`+address+`">`)
}

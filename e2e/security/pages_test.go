package security

import (
	"errors"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

var pageLink = regexp.MustCompile(`href="(/runs/[^"]*)"`)

// searchPages signs in, and reads every page that the list of runs leads to.
func (s *secretRuns) searchPages() {
	cookies, err := cookiejar.New(nil)
	require.NoError(s.t, err)
	link, err := url.Parse(strings.TrimSpace(s.Starter("ui").Stdout))
	require.NoError(s.t, err)
	seen := map[string]bool{}
	for paths := []string{"/runs/?" + link.RawQuery}; len(paths) > 0; paths = paths[1:] {
		response, err := (&http.Client{Jar: cookies}).Get("http://" + link.Host + paths[0])
		require.NoError(s.t, err)
		page, err := io.ReadAll(response.Body)
		require.NoError(s.t, errors.Join(err, response.Body.Close()))
		require.Equal(s.t, http.StatusOK, response.StatusCode, "%s: %s", paths[0], page)
		s.search.in(runPages, paths[0], []byte(html.UnescapeString(string(page))))
		for _, found := range pageLink.FindAllSubmatch(page, -1) {
			// A page with parameters has only a part of what it has without them.
			if path, _, _ := strings.Cut(html.UnescapeString(string(found[1])), "?"); !seen[path] {
				paths, seen[path] = append(paths, path), true
			}
		}
	}
	for _, id := range s.runs {
		require.Contains(s.t, seen, "/runs/"+id+"/log")
	}
}

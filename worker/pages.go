package main

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/webui"
)

// checkPages refuses settings with which the run pages would be open to guesses, or not served at all.
func (o options) checkPages() error {
	const minToken = 16
	switch token := o.settings.PagesToken; {
	case token != "" && len(strings.TrimSpace(token)) < minToken:
		return errors.New("RIVET_PAGES_TOKEN is shorter than 16 characters; make one with: openssl rand -hex 32")
	case token != "" && o.listen == "":
		return errors.New("RIVET_PAGES_TOKEN is set, but the run pages have no address; give --listen HOST:PORT, or set RIVET_LISTEN")
	}
	return nil
}

// addPages serves the project's run pages, to those who have the token.
func addPages(routes *http.ServeMux, connected *client.Client) {
	given := connected.Site.Settings
	if given.PagesToken == "" {
		routes.HandleFunc(webui.Root, func(response http.ResponseWriter, _ *http.Request) {
			http.Error(response, "This worker serves no run pages, as it has no RIVET_PAGES_TOKEN.", http.StatusNotFound)
		})
		return
	}
	own := []webui.Project{func(context.Context) (*client.Client, func(), error) { return connected, func() {}, nil }}
	routes.Handle("GET /{$}", http.RedirectHandler(webui.Root, http.StatusFound))
	routes.Handle(webui.Root, webui.Guard{
		Token: strings.TrimSpace(given.PagesToken), Name: connected.Site.Name, Secure: strings.HasPrefix(given.PagesURL, "https:"),
		Next: webui.Pages(webui.Config{Projects: func() []webui.Project { return own }}),
	})
}

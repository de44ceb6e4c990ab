package webui

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

var (
	//go:embed assets/pages.html
	markup string
	//go:embed assets/pages.css
	style string
	//go:embed assets/reload.js
	reloadScript string
	//go:embed assets/frame.js
	frameScript string
)

// maxLine bounds a name, a title or any other text that has no block of its own.
const maxLine = 2000

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"line":   func(text string) string { return render.Line(wire.Shorten(text, maxLine)) },
	"text":   render.Text,
	"time":   render.Time,
	"path":   pathOf,
	"what":   commandLine,
	"style":  func() template.CSS { return template.CSS(style) },
	"reload": func() template.JS { return template.JS(reloadScript) },
}).Parse(markup))

// source is how a content security policy names a script or a style.
func source(content string) string {
	digest := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

func writePage(w http.ResponseWriter, status int, name string, content any) {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, content); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'; "+
		"connect-src 'self'; style-src "+source(style)+"; script-src "+source(reloadScript))
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // The browser has gone.
}

func writeProblem(w http.ResponseWriter, err error) {
	switch {
	case fault.Is(err, client.KindUnknownRun):
		writePage(w, http.StatusNotFound, "no-run", err.Error()) // It waits for a worker to open the run.
	case errors.Is(err, store.ErrNotFound):
		writePage(w, http.StatusNotFound, "problem", err.Error())
	case fault.Is(err, fault.Usage):
		writePage(w, http.StatusBadRequest, "problem", err.Error())
	default:
		writePage(w, http.StatusServiceUnavailable, "problem", err.Error())
	}
}

// WithRunPages returns the index page of Temporal's Web UI, changed to show each workflow's run
// above its tabs. The UI's own extensions are not told which workflow is open, except over HTTPS.
func WithRunPages(index []byte) []byte {
	index = bytes.Replace(index, []byte("script-src "), []byte("script-src "+source(frameScript)+" "), 1)
	return bytes.Replace(index, []byte("</body>"), []byte("<script>"+frameScript+"</script></body>"), 1)
}

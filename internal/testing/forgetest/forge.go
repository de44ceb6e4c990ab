// Package forgetest serves the Forge's v3 API and git repositories on loopback.
package forgetest

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// pageSize is small, so that most lists have several pages.
const pageSize = 2

// Forge is a running server. It is safe for concurrent use.
type Forge struct {
	// URL is for module-install's baseurl.
	URL string

	mutex     sync.Mutex
	modules   []Module
	requests  []string
	mishaps   []Mishap
	endpoints *http.ServeMux
}

// New serves the modules until the test ends.
func New(t testing.TB, modules ...Module) *Forge {
	f := &Forge{endpoints: http.NewServeMux()}
	f.endpoints.HandleFunc("GET /v3/releases", f.list)
	f.endpoints.HandleFunc("GET /v3/releases/{slug}", f.release)
	f.endpoints.HandleFunc("GET /v3/modules/{slug}", f.module)
	f.endpoints.HandleFunc("GET /v3/files/{file}", f.file)
	f.Publish(modules...)
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// Settings is the text that points a bolt-project.yaml or a bolt-defaults.yaml at this Forge.
func (f *Forge) Settings() string {
	return "module-install:\n  forge:\n    baseurl: " + f.URL + "\n"
}

// Publish adds releases. The last of a module is its current one.
func (f *Forge) Publish(modules ...Module) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, module := range modules {
		module.Archive = module.pack()
		f.modules = append(f.modules, module)
	}
}

// Requests returns the paths that were asked for since the last call, with their queries.
func (f *Forge) Requests() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	requests := f.requests
	f.requests = nil
	return requests
}

// Suffer puts mishaps in front of the server, in place of any earlier ones.
func (f *Forge) Suffer(mishaps ...Mishap) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.mishaps = mishaps
}

func (f *Forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mutex.Lock()
	f.requests = append(f.requests, r.URL.RequestURI())
	var handler http.Handler = f.endpoints
	for _, mishap := range slices.Backward(f.mishaps) {
		next := handler
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mishap(w, r, next) })
	}
	f.mutex.Unlock()
	handler.ServeHTTP(w, r)
}

// find returns the releases for which key gives the value, newest first.
func (f *Forge) find(key func(Module) string, value string) (found []Module) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, module := range slices.Backward(f.modules) {
		if strings.EqualFold(key(module), value) {
			found = append(found, module)
		}
	}
	return found
}

type object = map[string]any

func describe(m Module) object {
	owner, name, _ := strings.Cut(m.Name, "/")
	return object{
		"uri": "/v3/releases/" + m.release(), "slug": m.release(), "version": m.Version, "metadata": m.metadata(),
		"module":   object{"uri": "/v3/modules/" + m.slug(), "slug": m.slug(), "name": name, "owner": object{"username": owner}, "deprecated_at": nil},
		"file_uri": "/v3/files/" + m.release() + ".tar.gz", "file_size": len(m.Archive), "deleted_at": nil,
		"file_md5": fmt.Sprintf("%x", md5.Sum(m.Archive)), "file_sha256": fmt.Sprintf("%x", sha256.Sum256(m.Archive)),
	}
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int) {
	answer(w, status, object{"message": fmt.Sprint(status, " ", http.StatusText(status)), "errors": []string{}})
}

// list answers for an unknown module with no results, as the Forge does.
func (f *Forge) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	found := f.find(Module.slug, query.Get("module"))
	offset, _ := strconv.Atoi(query.Get("offset"))
	results := []object{}
	for _, module := range found[min(offset, len(found)):min(offset+pageSize, len(found))] {
		results = append(results, describe(module))
	}
	pagination := object{"limit": pageSize, "offset": offset, "total": len(found), "next": nil}
	if offset+pageSize < len(found) {
		query.Set("offset", strconv.Itoa(offset+pageSize))
		pagination["next"] = "/v3/releases?" + query.Encode()
	}
	answer(w, http.StatusOK, object{"pagination": pagination, "results": results})
}

func (f *Forge) release(w http.ResponseWriter, r *http.Request) {
	if found := f.find(Module.release, r.PathValue("slug")); found != nil {
		answer(w, http.StatusOK, describe(found[0]))
	} else {
		refuse(w, http.StatusNotFound)
	}
}

func (f *Forge) module(w http.ResponseWriter, r *http.Request) {
	found := f.find(Module.slug, r.PathValue("slug"))
	if found == nil {
		refuse(w, http.StatusNotFound)
		return
	}
	var releases []object
	for _, module := range found {
		releases = append(releases, describe(module))
	}
	module, _ := describe(found[0])["module"].(object)
	module["current_release"], module["releases"] = releases[0], releases
	answer(w, http.StatusOK, module)
}

func (f *Forge) file(w http.ResponseWriter, r *http.Request) {
	found := f.find(Module.release, strings.TrimSuffix(r.PathValue("file"), ".tar.gz"))
	if found == nil {
		refuse(w, http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(found[0].Archive)))
	_, _ = w.Write(found[0].Archive)
}

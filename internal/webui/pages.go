// Package webui serves the run pages: what the store holds of a run, for a browser that has the
// token. History holds none of it. They mask what `starter run show` does.
package webui

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

const (
	// Root is the path of the list of runs, and the start of every other page's.
	Root = "/runs/"

	// A page of a large run takes some memory, so few are made at once.
	maxReaders = 2
	patience   = 2 * time.Minute
	// stateHeader answers a HEAD, so that the page of an open run can tell when it is out of date.
	stateHeader = "Rivet-State"
)

// Project reaches one project's store and Temporal, until release is called.
type Project func(ctx context.Context) (connected *client.Client, release func(), err error)

// Config says whose runs to serve.
type Config struct {
	Projects func() []Project
	// Local says that this is the local server, which serves Temporal's Web UI at the same address.
	Local bool
}

type pages struct{ Config }

// Pages serves what is under Root. Put it behind a Guard.
func Pages(config Config) http.Handler {
	p, routes := pages{config}, http.NewServeMux()
	routes.HandleFunc("GET "+Root+"{$}", p.list)
	routes.Handle("GET "+Root+"{id}", p.onRun(servePage))
	routes.Handle("GET "+Root+"{id}/log", p.onRun(serveLog))
	routes.Handle("GET "+Root+"{id}/text/{name}", p.onRun(serveText))
	if config.Local {
		routes.Handle("POST "+Root+"{id}", p.onRun(serveAnswer))
	}
	readers := semaphore.NewWeighted(maxReaders)
	inTurn := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if readers.Acquire(r.Context(), 1) == nil {
			defer readers.Release(1)
			routes.ServeHTTP(w, r)
		}
	})
	// This sends an answer only once it is whole. So a browser that stops reading keeps neither its
	// turn nor the store, which a restore or a change of key must have alone.
	whole := http.TimeoutHandler(inTurn, patience, "Rivet could not make this page in time. Load it again, or use `starter run show`.")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// Only a test's recorder has no deadlines.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * patience))
		defer func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) }()
		whole.ServeHTTP(w, r)
	})
}

// visit is one request about one run.
type visit struct {
	*client.Client
	run   record.Run
	query url.Values
	local bool
	// stale is why an open run could not be checked against Temporal.
	stale error
}

func (p pages) onRun(serve func(*visit, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var unread error
		looked := false
		for _, project := range p.Projects() {
			connected, release, err := project(r.Context())
			if err != nil {
				unread = cmp.Or(unread, err)
				continue
			}
			defer release()
			looked = true
			v := &visit{Client: connected, query: r.URL.Query(), local: p.Local}
			if v.run, err = v.find(r.Context(), r.PathValue("id")); errors.Is(err, store.ErrNotFound) {
				continue
			} else if err == nil {
				v.run, v.stale = refreshed(r.Context(), connected, v.run)
				err = serve(v, w, r)
			}
			if err != nil {
				writeProblem(w, err)
			}
			return
		}
		if looked {
			unread = nil // It is most likely the same store, under a key that has been replaced.
		}
		writeProblem(w, p.noSuchRun(r.PathValue("id"), unread))
	}
}

func (p pages) noSuchRun(id string, unread error) error {
	problem := fault.New(client.KindUnknownRun, "Rivet has no run %q here. No worker has opened it yet, or it was pruned, or it is another project's.", id)
	if unread != nil {
		problem = fault.New(fault.Store, "Rivet could not look for the run %q. %v", id, unread)
	}
	if p.Local {
		problem.Msg += " To have this server read a project's store, run `starter ui` in that project."
	}
	return problem
}

var shardName = regexp.MustCompile(`\.[a-z]+-\d+-\d+$`)

// find takes a run's ID, or a workflow's with the execution that Temporal's page is about.
func (v *visit) find(ctx context.Context, id string) (run record.Run, err error) {
	execution := v.query.Get("execution")
	byID := func(id string) (record.Run, error) {
		run, err := v.Store.Run(ctx, id)
		if err == nil && run.Project != v.Site.Name {
			return record.Run{}, store.ErrNotFound
		}
		return run, err
	}
	if execution != "" {
		// A workflow ID that is used again gives its later runs such IDs.
		if run, err = byID(id + "." + execution); !errors.Is(err, store.ErrNotFound) {
			return run, err
		}
	}
	switch run, err = byID(id); {
	case errors.Is(err, store.ErrNotFound) && shardName.MatchString(id):
		return byID(shardName.ReplaceAllString(id, ""))
	case err != nil, execution == "", run.Execution == "", run.Execution == execution:
		return run, err
	case run.Command.Branches(): // It may have continued as new.
		return v.Store.RunOfWorkflow(ctx, id)
	}
	return record.Run{}, store.ErrNotFound
}

// refreshed closes the record of a run that was terminated, as `starter run show` would.
func refreshed(ctx context.Context, connected *client.Client, run record.Run) (record.Run, error) {
	const limit = 10 * time.Second
	ctx, stop := context.WithTimeout(ctx, limit)
	defer stop()
	current, err := connected.Refresh(ctx, run)
	if err != nil {
		return run, err
	}
	return current, nil
}

func pathOf(run string) string { return Root + url.PathEscape(run) }

// workflowLink leads to Temporal's page, if its address is known. It never holds a token.
func (v *visit) workflowLink() string {
	workflow := v.run.WorkflowID
	if !v.run.HasWorkflow() {
		workflow = v.run.Root
	}
	link := localserver.WithoutToken(v.Engine.UILink(workflow))
	if parsed, err := url.Parse(link); err == nil && v.local {
		return parsed.EscapedPath() // The browser may have come through a tunnel, on another port.
	}
	return link
}

package daemon

import (
	"context"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
	"github.com/rivet/rivet/internal/webui"
)

// serveUI builds the Web UI when its owner first asks for it.
func (d *daemon) serveUI(listener net.Listener) error {
	build := sync.OnceValues(d.newUI)
	pages := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.markBusy()
		handler, err := build()
		if err != nil {
			http.Error(w, "Could not start the Web UI: "+err.Error(), http.StatusInternalServerError)
			return
		}
		handler.ServeHTTP(w, r)
	})
	guard := webui.Guard{Token: d.record.UIToken, Name: string(d.dir), Local: true, Next: pages}
	server := &http.Server{Handler: guard, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	return server.Serve(listener)
}

// newUI mounts the UI's routes directly, because its own server would open an unguarded port.
func (d *daemon) newUI() (http.Handler, error) {
	identity := d.dir.Identity()
	options, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: home.Address(d.record.Port),
		TLS: config.TLS{
			CaFile: identity, CertFile: identity, KeyFile: identity,
			ServerName: home.Host, EnableHostVerification: true,
		},
		EnableUI:         true,
		DefaultNamespace: localserver.Namespace,
		DisableNewsFetch: true,
		// A reset would reopen a run that the store has closed. `starter run retry` does that job.
		WorkflowResetDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	bundles, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	assets, err := fs.Sub(bundles, "local")
	if err != nil {
		return nil, err
	}
	index, err := fs.ReadFile(assets, indexFile)
	if err != nil {
		return nil, err
	}
	router := echo.New()
	router.Use(middleware.Recover(), middleware.Secure())
	router.Any(webui.Root+"*", echo.WrapHandler(webui.Pages(webui.Config{Projects: d.projects, Local: true})))
	route.SetRenderRoute(router, "/")
	if err := route.SetAPIRoutes(router, options, nil); err != nil {
		return nil, err
	}
	return router, route.SetUIRoutes(router, "", withIndex{assets, webui.WithRunPages(index)}, options)
}

const indexFile = "index.html"

// withIndex is the UI's files with another index page, which the UI reads by fs.ReadFile.
type withIndex struct {
	fs.FS
	index []byte
}

func (w withIndex) ReadFile(name string) ([]byte, error) {
	if name == indexFile {
		return w.index, nil
	}
	return fs.ReadFile(w.FS, name)
}

// projects opens a store for one request at a time, since it may be restored or given another key.
func (d *daemon) projects() (projects []webui.Project) {
	for _, known := range d.front.Projects() {
		projects = append(projects, func(ctx context.Context) (*client.Client, func(), error) {
			given := settings.Defaults()
			given.StateDir, given.StoreURL, given.StoreKey = filepath.Dir(string(d.dir)), known.StoreURL, known.StoreKey
			at, err := site.At(known.Dir, given)
			if err != nil {
				return nil, nil, err
			}
			connected, err := client.Connect(ctx, at, client.Dial, engine.Options{}, slog.Default())
			if err != nil {
				return nil, nil, err
			}
			return connected, connected.Close, nil
		})
	}
	return projects
}

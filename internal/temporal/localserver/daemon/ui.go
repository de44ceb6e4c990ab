package daemon

import (
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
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
	server := &http.Server{Handler: newGuard(d.record, pages), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	return server.Serve(listener)
}

// newUI mounts the UI's routes directly, because its own server would open an unguarded port.
func (d *daemon) newUI() (http.Handler, error) {
	identity := d.dir.Identity()
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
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
	router := echo.New()
	router.Use(middleware.Recover(), middleware.Secure())
	route.SetRenderRoute(router, "/")
	if err := route.SetAPIRoutes(router, settings, nil); err != nil {
		return nil, err
	}
	return router, route.SetUIRoutes(router, "", assets, settings)
}

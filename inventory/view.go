package inventory

import (
	"cmp"
	"context"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
)

// View resolves a target as Target does, and describes it as a plan sees it.
func (i *Inventory) View(ctx context.Context, name string) (target.View, error) {
	r, err := i.resolveTarget(ctx, name)
	if err != nil {
		return target.View{}, err
	}
	text := func(key string) string { return schema.Get[string](r.options, key) }
	view := target.View{
		Name: r.name, SafeName: r.name, URI: r.uri.safe, Aliases: append([]string{}, r.aliases...),
		Host: cmp.Or(r.uri.host, text("host")), Port: cmp.Or(r.uri.port, schema.GetInt(r.options, "port")),
		User: cmp.Or(r.uri.user, text("user")), Password: cmp.Or(r.uri.password, text("password")),
		Protocol: string(r.transport), Transport: r.transport,
		Config: orEmpty(r.written), TransportConfig: shallowMerge(defaultOptions(r.transport), r.options),
		Vars: orEmpty(r.vars), Facts: orEmpty(r.facts), Features: append([]string{}, r.features...), PluginHooks: r.pluginHooks(),
	}
	view.TransportConfig = orEmpty(view.TransportConfig)
	if r.transport == target.Remote {
		view.Protocol = r.uri.scheme
	}
	return view, nil
}

func orEmpty(object data.Map) data.Map {
	if object == nil {
		return data.Map{}
	}
	return object
}

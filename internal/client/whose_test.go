package client_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

// holding is a Temporal with at most one workflow.
type holding struct {
	*rig.Temporal
	execution *engine.Execution
}

func (h holding) Describe(context.Context, engine.Ref) (engine.Execution, error) {
	if h.execution == nil {
		return engine.Execution{}, engine.ErrNoExecution
	}
	return *h.execution, nil
}

func TestWhichTemporalHasARun(t *testing.T) {
	prod := record.Temporal{Address: "prod:7233", Namespace: "ops", NamespaceID: "1"}
	alias, rebuilt := prod, prod
	alias.Address, rebuilt.NamespaceID = "tunnel:7233", "2"
	local, project := rig.NewTemporal().Is, rig.New(t, nil)
	ours, strangers := &engine.Execution{Request: "ours"}, &engine.Execution{Request: "theirs"}

	for name, test := range map[string]struct {
		origin    record.Origin
		execution string
		here      record.Temporal
		has       *engine.Execution
		refusal   string
	}{
		"by another address":     {origin: record.Origin{Temporal: &prod}, here: alias},
		"by a reused address":    {origin: record.Origin{Temporal: &prod}, execution: "e", here: rebuilt, refusal: "another Temporal of the same name"},
		"not yet started":        {origin: record.Origin{Temporal: &prod}, here: local, refusal: `"ops" at prod:7233`},
		"moved with its history": {origin: record.Origin{Temporal: &prod}, execution: "e", here: rebuilt, has: ours},
		"unrecorded, and found":  {execution: "e", here: prod, has: ours},
		"unrecorded, not found":  {execution: "e", here: prod, refusal: "another Temporal"},
		"unrecorded, not opened": {here: prod, has: ours},
		"unrecorded, a namesake": {here: prod, has: strangers, refusal: "another Temporal"},
		"unrecorded, local":      {origin: record.Origin{OwnWorker: true}, here: local},
		"local, on a cluster":    {origin: record.Origin{OwnWorker: true}, here: prod, refusal: "a local server"},
	} {
		temporal := holding{rig.NewTemporal(), test.has}
		temporal.Is = test.here
		c := &client.Client{Site: project.Site, Store: project.Store, Engine: temporal, Logger: slog.New(slog.DiscardHandler)}
		err := c.CheckTemporal(t.Context(), record.Run{ID: "r", Status: wire.Running, Request: "ours", Execution: test.execution, Origin: test.origin})
		if test.refusal == "" {
			require.NoError(t, err, name)
		} else {
			assert.True(t, fault.Is(err, client.KindOtherTemporal), name)
			assert.ErrorContains(t, err, test.refusal, name)
		}
	}
}

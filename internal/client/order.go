package client

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/markdown"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Order is a workflow with its input, for a run or a schedule.
type Order struct {
	Command wire.Command
	// Input is the workflow's, less its request, which is filled in when the order is placed.
	Input   json.RawMessage
	Request record.Request
	// Subject says what the work is done to, for the Web UI. It holds no secret.
	Subject string
	// Arguments is the command line, less its secrets.
	Arguments []string
	// Git is the caller's checkout. A schedule has none: each tick records its worker's.
	Git *record.Checkout
}

// Workflow names the workflow that carries out the order.
func (o Order) Workflow() string { return o.Command.Workflow() }

// Summary is one line of Markdown for the Web UI.
func (o Order) Summary() string {
	const maxSummary = 90
	return markdown.Escape(wire.Shorten(string(o.Command)+" "+o.Subject, maxSummary))
}

// Fingerprint is the same for two orders that ask for the same work.
func (o Order) Fingerprint(records *store.Store) (string, error) {
	request := o.Request
	request.Interactive, request.Detached, request.FilesOwner = false, false, ""
	request.Files, request.Scheduled = withoutVersions(request.Files), nil
	text, err := data.Encode(request)
	return records.Fingerprint(fmt.Appendf(nil, "%s\n%s\n%s", o.Command, o.Input, text)), err
}

// Place stores the order's request, and returns its ID with the input that refers to it.
func (o Order) Place(ctx context.Context, records *store.Store, schedule string) (id string, input json.RawMessage, err error) {
	// An upload's files are stored under their first request, and a retry shares them.
	if id = o.Request.FilesOwner; id == "" || o.Request.RetryOf != "" {
		id = store.NewRequestID()
	}
	if input, err = record.WithRequest(o.Input, id); err != nil {
		return "", nil, err
	}
	return id, input, records.PutRequest(ctx, id, schedule, o.Request)
}

package puppetdb

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/rivet/rivet/internal/fault"
)

const kindCommand fault.Kind = "bolt/pdb-command"

// Command changes what PuppetDB holds.
type Command struct {
	Name    string          `json:"name"`
	Version int64           `json:"version"`
	Payload json.RawMessage `json:"payload"`
}

// Send returns the ID under which PuppetDB has queued the command. It goes on to another server
// only if the last cannot have had the command, so that none is sent twice.
func (c *Client) Send(ctx context.Context, command Command) (string, error) {
	var about struct{ Certname string }
	if json.Unmarshal(command.Payload, &about) != nil || about.Certname == "" {
		return "", fault.New(kindCommand, "The payload of a PuppetDB command needs a 'certname'.")
	}
	got, err := c.post(ctx, request{
		path: "pdb/cmd/v1", body: command.Payload,
		parameters: url.Values{"command": {command.Name}, "version": {strconv.FormatInt(command.Version, 10)}, "certname": {about.Certname}},
	}, func(got reply) bool { return got.sent })
	if err != nil {
		return "", err
	}
	var receipt struct{ UUID string }
	switch got.status {
	case http.StatusOK:
		if json.Unmarshal(got.body, &receipt) == nil && receipt.UUID != "" {
			return receipt.UUID, nil
		}
		got.problem = "the answer has no uuid"
	case 0, http.StatusBadGateway, http.StatusGatewayTimeout: // A proxy may have passed it on.
	default:
		return "", failure("PuppetDB did not take the command: %s.", got.problem)
	}
	unknown := fault.New(fault.OutcomeUnknown, "The outcome is unknown: a command was sent to PuppetDB, and is not sent twice, but %s. "+
		"Check what PuppetDB holds.", got.problem)
	unknown.Foreign = true // The answer may repeat the payload.
	return "", unknown
}

package doctor

import (
	"context"

	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/remote/transport"
)

// checkDevice asks a device through its transport, since a healthy proxy says nothing of the
// device's address or credentials.
func checkDevice(ctx context.Context, pool *transport.Pool, device puppet.Node, runAs string, agent Finding, plugins func() (puppet.Bundle, error)) Finding {
	unasked := func(because, remedy string) Finding {
		return Finding{Check: "device", Severity: Warning, Message: "The device was not asked, because " + because, Remedy: remedy}
	}
	kind := device.Target.Remote["remote-transport"]
	if kind == nil {
		return unasked("it has no remote-transport.", "Tasks need none, so try one. For facts and manifests, set remote-transport in its config.remote.")
	} else if agent.Severity != OK {
		return unasked("Puppet does not run on its proxy.", "Mend the agent on "+device.Host.Name+", and check again.")
	}
	bundle, err := plugins()
	if err != nil {
		return Faulty("device", Failure, err, "Mend the project's modules.")
	}
	if err := askDevice(ctx, pool, device, runAs, bundle); err != nil {
		return Faulty("device", Failure, err, "Check the address and credentials in its config.remote, and that "+device.Host.Name+" can reach it.")
	}
	return Fine("device", "It answered through the %v transport.", kind)
}

func askDevice(ctx context.Context, pool *transport.Pool, device puppet.Node, runAs string, plugins puppet.Bundle) error {
	verify, err := puppet.VerifyJob(device, plugins)
	if err != nil {
		return err
	}
	ended, err := probe(ctx, pool, device.Host, runAs, verify)
	if err != nil {
		return err
	}
	failure := ended.Failure
	if failure == nil {
		_, failure = puppet.ParseFacts(ended.Outcome)
	}
	if failure != nil {
		return failure
	}
	return nil
}

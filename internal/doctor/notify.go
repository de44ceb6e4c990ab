package doctor

import (
	"context"
	"os"
	"strings"

	"github.com/rivet/rivet/internal/notify"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

// Notifications checks the project's own file, and that its receivers could be tried from here. It
// sends nothing. The courier is nil if the store does not open.
func Notifications(ctx context.Context, at *site.Site, courier *notify.Courier) (findings []Finding) {
	const misnamed = "rivet.yml"
	if _, err := os.Stat(at.Project.Path(misnamed)); err == nil {
		findings = append(findings, Finding{Check: site.ConfigFile, Severity: Warning, Message: misnamed + " is not read.", Remedy: "Name it " + site.ConfigFile + "."})
	}
	config, err := at.Config()
	if err != nil {
		return append(findings, Faulty(site.ConfigFile, Failure, err, "Until it is mended, `starter` starts no run, notifications wait and nothing is pruned."))
	}
	if _, err := os.Stat(at.Project.Path(site.ConfigFile)); err != nil || courier == nil {
		return findings
	}
	findings = append(findings, Fine(site.ConfigFile, "It is valid, and has %s.", wire.Plural(len(config.Receivers), "receiver")))
	for _, receiver := range config.Receivers {
		finding := Receiver(receiver, courier.Check(ctx, receiver), "It can be tried, with `starter notify test`.")
		if finding.Severity == Failure {
			finding.Severity = Warning // A worker may have what this machine lacks.
		}
		findings = append(findings, finding)
	}
	if pending, _ := courier.Store.CountDeliveries(ctx, record.Pending); pending > 0 { // The store has its own check.
		findings = append(findings, Finding{
			Check: "notifications", Severity: Warning, Message: wire.Plural(pending, "notification") + " pending.", Remedy: "`starter notify list` says why.",
		})
	}
	return findings
}

// Receiver is the outcome of checking or trying one.
func Receiver(receiver site.Receiver, miss *notify.Miss, fine string) Finding {
	if miss == nil {
		return Fine(receiver.Label(), "%s", fine)
	}
	const maxSaid = 2000
	return Finding{Check: receiver.Label(), Severity: Failure, Message: strings.TrimSpace(miss.Reason + "\n" + wire.Shorten(miss.Said, maxSaid))}
}

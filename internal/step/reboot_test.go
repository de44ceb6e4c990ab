package step

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
)

// The visit has no store and no connections, so nothing can be run.
func TestTheLocalTransportIsNotRebooted(t *testing.T) {
	err := rebootHost(t.Context(), &visit{host: &target.Target{Transport: target.Local}})
	assert.True(t, fault.Is(err, fault.Unsupported), err)
}

func TestOnlyARequestThatDidNothingEndsAReboot(t *testing.T) {
	for name, test := range map[string]struct {
		ended   journal.Result
		refused bool
	}{
		"accepted":              {journal.Result{Started: true}, false},
		"ended by the shutdown": {journal.Result{Started: true, Outcome: job.Outcome{ExitCode: 143}}, false},
		"lost":                  {journal.Result{Failure: journal.Unknown("web1", "it is gone.")}, false},
		"stopped midway":        {journal.Result{Started: true, Stopped: journal.Cancelled, Outcome: job.Outcome{ExitCode: 1}}, false},
		"denied":                {journal.Result{Started: true, Outcome: job.Outcome{ExitCode: 1}}, true},
		"never sent":            {journal.Result{Failure: fault.New(fault.Connect, "No route.")}, true},
		"cancelled in time":     {journal.Result{Stopped: journal.Cancelled}, true},
	} {
		_, refused := reboot{visit: &visit{}}.refusal(test.ended)
		assert.Equal(t, test.refused, refused, name)
	}
}

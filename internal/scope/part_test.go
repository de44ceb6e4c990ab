package scope

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// A change would run again every job that an earlier release has in flight.
func TestTheOperationIDNeverChanges(t *testing.T) {
	part := &Part{Order: Order{Run: record.Run{ID: "deploy.apply", Root: "deploy", Execution: "execution"}}}
	assert.Equal(t, "apply-8c721becc9deaf9ad0571e3737603194", part.OperationID(wire.StepApply, 7, 2))
}

package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// TreeInput is the input of Tree.
type TreeInput struct {
	Request string
	Carried wire.Carried
}

// Tree is a root whose program is a test's own activity, named TestProgram.
func Tree(ctx workflow.Context, in TreeInput) (Result, error) {
	r := openRun(ctx, wire.Spec{Command: wire.RunPlan, Request: in.Request}, Options{})
	return drive(r, "TestProgram", in.Carried, func(carried wire.Carried) TreeInput { return TreeInput{in.Request, carried} })
}

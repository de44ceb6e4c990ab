package workflows

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/activities"
	"github.com/rivet/rivet/internal/testing/frozen"
)

// registered maps the names that Temporal knows to the types of their functions.
type registered map[string]reflect.Type

func (r registered) RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions) {
	if options.Name == "" {
		full := runtime.FuncForPC(reflect.ValueOf(definition).Pointer()).Name()
		options.Name = full[strings.LastIndexByte(full, '.')+1:]
	}
	r[options.Name] = reflect.TypeOf(definition)
}

func (r registered) RegisterActivityWithOptions(definition any, options activity.RegisterOptions) {
	r[options.Name] = reflect.TypeOf(definition)
}

func (r registered) pins() frozen.Pins {
	pins := frozen.Pins{}
	for name, function := range r {
		pins[name] = nil
		position := 0
		for input := range function.Ins() {
			if input != reflect.TypeFor[context.Context]() && input != reflect.TypeFor[workflow.Context]() {
				position++
				pins[fmt.Sprint(name, " input ", position)] = input
			}
		}
		if function.NumOut() > 1 {
			pins[name+" result"] = function.Out(0)
		}
	}
	return pins
}

func TestWorkflowsAreFrozen(t *testing.T) {
	all := registered{}
	Register(all)
	frozen.Check(t, "testdata/frozen/workflows.json", all.pins())
}

func TestActivitiesAreFrozen(t *testing.T) {
	all, served := registered{}, activities.New(activities.Config{})
	defer served.Close()
	served.Register(all)
	frozen.Check(t, "testdata/frozen/activities.json", all.pins())
}

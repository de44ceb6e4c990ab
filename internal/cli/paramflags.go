package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// paramFlags take the parameters of a task or a plan: NAME=VALUE arguments, or --params.
type paramFlags struct{ argument string }

// givenParams holds pairs or an object, and never both.
type givenParams struct {
	pairs  map[string]string
	object data.Map
	// text is the object as it was typed, with its keys in their order.
	text []byte
}

func (f *paramFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.argument, "params", "", "the parameters as a `JSON` object, @FILE, or - for stdin")
}

func (f *paramFlags) read(a *app, arguments []string) (given givenParams, err error) {
	if given.pairs, err = pairs("Parameter", arguments); err != nil || f.argument == "" {
		return given, err
	}
	if len(arguments) > 0 {
		return given, fault.New(fault.Usage, "Give parameters as NAME=VALUE or with --params, not both.")
	}
	text, err := a.argumentText(f.argument)
	if err != nil {
		return given, err
	}
	given.text = []byte(text)
	if err := data.Parse(given.text, &given.object); errors.Is(err, data.ErrTooManyValues) {
		return given, fault.New(fault.Limit, "--params is too large: %v. Upload the data as a file instead.", err)
	} else if err != nil {
		return given, fault.New(fault.Usage, `--params is not a JSON object, such as {"name": "nginx"}: %s.`, data.Explain(text, err))
	}
	return given, nil
}

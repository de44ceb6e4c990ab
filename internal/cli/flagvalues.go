package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

type durationValue struct{ into *workflows.Duration }

func durationVar(flags *pflag.FlagSet, into *workflows.Duration, name, usage string) {
	flags.Var(durationValue{into}, name, usage)
}

func (durationValue) Type() string { return "duration" }

func (v durationValue) String() string {
	if *v.into == 0 {
		return "0"
	}
	return time.Duration(*v.into).String()
}

func (v durationValue) Set(text string) error {
	parsed, err := wire.ParseDuration(text)
	*v.into = workflows.Duration(parsed)
	return err
}

type amountValue struct{ into *workflows.Amount }

func (amountValue) Type() string     { return "N|P%" }
func (v amountValue) String() string { return string(*v.into) }

func (v amountValue) Set(text string) error {
	*v.into = workflows.Amount(text)
	_, err := wire.Amount(text).Of(1, math.Ceil)
	return err
}

// parsedValue hands its text to a function, and remembers it for the run's record.
type parsedValue struct {
	text  string
	parse func(string) error
}

func (*parsedValue) Type() string     { return "string" }
func (v *parsedValue) String() string { return v.text }

func (v *parsedValue) Set(text string) error {
	v.text = text
	return v.parse(text)
}

func countVar(flags *pflag.FlagSet, name, usage string, set func(int)) {
	flags.Var(&parsedValue{parse: func(text string) error {
		count, err := strconv.Atoi(text)
		if err != nil || count < 0 {
			return errors.New("it must be a whole number")
		}
		set(count)
		return nil
	}}, name, usage)
}

// remarkVar takes what a person has to say, for a run's record.
func remarkVar(flags *pflag.FlagSet, into *string, name, usage string) {
	flags.Var(&parsedValue{parse: func(text string) error {
		if *into = strings.TrimSpace(text); utf8.RuneCountInString(*into) > wire.MaxRemark {
			return fmt.Errorf("it is over %d characters", wire.MaxRemark)
		}
		return nil
	}}, name, usage)
}

// toggleValue is one half of Bolt's --x and --no-x. The one that comes last wins.
type toggleValue struct {
	set   func(bool)
	sense bool
	given bool
}

func toggle(flags *pflag.FlagSet, name, usage, usageOfNo string, set func(bool)) {
	toggleP(flags, name, "", usage, usageOfNo, set)
}

func toggleP(flags *pflag.FlagSet, name, shorthand, usage, usageOfNo string, set func(bool)) {
	addSwitch(flags, name, shorthand, usage, true, set)
	addSwitch(flags, "no-"+name, "", usageOfNo, false, set)
}

func addSwitch(flags *pflag.FlagSet, name, shorthand, usage string, sense bool, set func(bool)) {
	flags.VarPF(&toggleValue{set: set, sense: sense}, name, shorthand, usage).NoOptDefVal = "true"
}

func (*toggleValue) Type() string     { return "bool" }
func (*toggleValue) IsBoolFlag() bool { return true }
func (v *toggleValue) String() string { return strconv.FormatBool(v.given) }

func (v *toggleValue) Set(text string) (err error) {
	v.given, err = strconv.ParseBool(text)
	v.set(v.given == v.sense)
	return err
}

// hideUndescribed leaves out of the help the flags that restate a default, or that only scripts
// written for Bolt need.
func hideUndescribed(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || flag.Usage == "" })
}

// pairs reads NAME=VALUE arguments. Its error never quotes one, as it may be a secret.
func pairs(what string, given []string) (map[string]string, error) {
	if len(given) == 0 {
		return nil, nil
	}
	values := make(map[string]string, len(given))
	for i, pair := range given {
		name, value, isPair := strings.Cut(pair, "=")
		if !isPair || name == "" {
			return nil, fault.New(fault.Usage, "%s number %d is not NAME=VALUE. Write it so, in quotes if it has spaces.", what, i+1)
		}
		values[name] = value
	}
	return values, nil
}

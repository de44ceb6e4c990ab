package site

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// ConfigFile holds the settings that Bolt does not have. It lies beside the project file.
const ConfigFile = "rivet.yaml"

// SecretPrefix starts a signing secret, as Standard Webhooks writes it.
const SecretPrefix = "whsec_"

// Occasion is what a receiver is told of: a run's status, or one of the constants.
type Occasion string

// Recovered is a completed run whose work had failed the time before.
const Recovered Occasion = "recovered"

// Config is what ConfigFile says, with defaults for the rest.
type Config struct {
	Receivers []Receiver
	Retention store.Retention
}

// Receiver is an item of `notify`. It has either a Command or a Webhook.
type Receiver struct {
	When    []Occasion
	Command []string
	// Webhook and Secret are text or a plugin's reference, and must never be shown. Secret may be nil.
	Webhook, Secret any
	At              *yamlfile.Place
}

// Label names the receiver without giving its URL or arguments away.
func (r Receiver) Label() string {
	if r.Command == nil {
		return r.At.Path() + " (webhook)"
	}
	return fmt.Sprintf("%s (%s)", r.At.Path(), r.Command[0])
}

// Wants reports whether the receiver is to be told. A run that has recovered has also completed.
func (r Receiver) Wants(occasion Occasion) bool {
	return slices.Contains(r.When, occasion) || (occasion == Recovered && r.Wants(Occasion(wire.Completed)))
}

var (
	usualOccasions = []string{string(wire.Failed), string(wire.Partial), string(wire.Waiting), string(Recovered)}
	allOccasions   = append(slices.Clip(usualOccasions), string(wire.Completed), string(wire.Cancelled))

	receiverFields = schema.Fields{
		"when":    {Kind: schema.String | schema.List, Enum: allOccasions, Items: schema.OneOf(allOccasions...)},
		"command": schema.Strings(),
		"webhook": {Kind: schema.String, Plugin: true},
		"secret":  {Kind: schema.String, Plugin: true},
	}
	configFields = schema.Fields{
		"notify":              {Kind: schema.List, Items: schema.Of(schema.Map)},
		"retention":           schema.Of(schema.String | schema.Integer),
		"keep-scheduled-runs": {Kind: schema.Integer, Min: 1},
	}
)

// Config reads ConfigFile, which need not exist. A worker reads it for each use, so an edit needs no restart.
func (s *Site) Config() (Config, error) {
	config := Config{Retention: store.Retention{Age: 30 * 24 * time.Hour, ScheduledRuns: 50}}
	path := s.Project.Path(ConfigFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	// What would only be a warning elsewhere, such as a key given twice, could here silence an alert.
	var doubt error
	document, err := yamlfile.Load(path, func(message string) { doubt = cmp.Or(doubt, error(fault.New(fault.Validation, "%s", message))) })
	if err = cmp.Or(err, doubt); err != nil {
		return Config{}, err
	}
	given, err := document.Map()
	if err == nil {
		err = config.take(given, document.Root())
	}
	return config, err
}

func (c *Config) take(given data.Map, at *yamlfile.Place) (err error) {
	if err := checkStrictly(given, configFields, at); err != nil {
		return err
	}
	if age := given["retention"]; age != nil {
		// A bare number would be seconds, and prune everything of someone who meant days.
		_, notNumber := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(age)), 64)
		if c.Retention.Age, err = wire.ParseDuration(fmt.Sprint(age)); err != nil || notNumber == nil {
			return schema.Invalid(at.Key("retention"), "must be a length of time with its unit, such as 30d or 12h.")
		}
	}
	c.Retention.ScheduledRuns = cmp.Or(schema.GetInt(given, "keep-scheduled-runs"), c.Retention.ScheduledRuns)
	for i, item := range schema.Get[[]any](given, "notify") {
		fields, _ := item.(data.Map)
		receiver, err := receiverOf(fields, at.Key("notify").Item(i))
		if err != nil {
			return err
		}
		c.Receivers = append(c.Receivers, receiver)
	}
	return nil
}

func receiverOf(given data.Map, at *yamlfile.Place) (Receiver, error) {
	if err := checkStrictly(given, receiverFields, at); err != nil {
		return Receiver{}, err
	}
	r := Receiver{Command: schema.GetStrings(given, "command"), Webhook: given["webhook"], Secret: given["secret"], At: at}
	when := usualOccasions
	if given["when"] != nil {
		when = schema.GetStrings(given, "when")
	}
	for _, occasion := range when {
		r.When = append(r.When, Occasion(occasion))
	}
	switch {
	case len(when) == 0:
		return r, schema.Invalid(at.Key("when"), "is empty. List some of %s.", strings.Join(allOccasions, ", "))
	case (r.Command == nil) == (r.Webhook == nil):
		return r, schema.Invalid(at, "needs either a command or a webhook. For both, write two items.")
	case r.Command != nil && (len(r.Command) == 0 || r.Command[0] == ""):
		return r, schema.Invalid(at.Key("command"), "names no program. Write it as [./program, argument].")
	case r.Command != nil && r.Secret != nil:
		return r, schema.Invalid(at.Key("secret"), "is only for a webhook. Remove it.")
	}
	return r, r.CheckValues()
}

// CheckValues checks the webhook and the secret, unless a plugin has yet to supply them.
func (r Receiver) CheckValues() error {
	if r.Webhook != nil && !schema.IsReference(r.Webhook) {
		text, _ := r.Webhook.(string)
		if parsed, err := url.Parse(text); err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
			return schema.Invalid(r.At.Key("webhook"), "must be a URL that starts with https:// or http://.")
		}
	}
	if r.Secret != nil && !schema.IsReference(r.Secret) {
		text, _ := r.Secret.(string)
		if _, err := standardwebhooks.NewWebhook(text); err != nil || !strings.HasPrefix(text, SecretPrefix) {
			return schema.Invalid(r.At.Key("secret"), "must be %s and then base64. Make one with: echo %[1]s$(openssl rand -base64 32)", SecretPrefix)
		}
	}
	return nil
}

// checkStrictly refuses the unknown keys that Bolt's files only warn of: nobody reads a worker's warnings.
func checkStrictly(given data.Map, fields schema.Fields, at *yamlfile.Place) error {
	known := slices.Sorted(maps.Keys(fields))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if fields[key] == nil {
			return schema.Invalid(at.Key(key), "is not one of %s.%s", strings.Join(known, ", "), schema.Suggest(key, known))
		}
	}
	return schema.Checker{}.Check(given, &schema.Type{Kind: schema.Map, Fields: fields}, at)
}

// notifies also holds for a file with a mistake, so that what happens meanwhile is told once it is mended.
func (s *Site) notifies() bool {
	config, err := s.Config()
	return err != nil || len(config.Receivers) > 0
}

// Retention is what pruning is to keep. The environment beats the file.
func (s *Site) Retention() (store.Retention, error) {
	config, err := s.Config()
	return store.Retention{
		Age:           *cmp.Or(s.Settings.Retention, &config.Retention.Age),
		ScheduledRuns: cmp.Or(s.Settings.ScheduledRuns, config.Retention.ScheduledRuns),
	}, err
}

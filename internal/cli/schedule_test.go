package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	sdk "go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/workflows"
)

// tickOf is what an hourly schedule of the command line would start.
func (d desk) tickOf(words ...string) (*client.Order, error) {
	a := &app{console: &console{in: strings.NewReader(""), out: io.Discard, errOut: io.Discard}, settings: settings.Defaults()}
	a.scheduling = &scheduling{timing: schedule.Timing{Every: workflows.Duration(time.Hour)}}
	defer a.close()
	return a.orderOf(d.t.Context(), newRoot(a), append([]string{"--project", d.Dir}, words...))
}

// leastOf is the shortest command line that a command accepts.
func leastOf(command *cobra.Command) []string {
	words := append(strings.Fields(pathOf(command)), map[string][]string{
		"apply": {"site.pp"}, "command run": {"true"}, "script run": {"x.sh"}, "task run": {"t"}, "plan run": {"p"}, "lookup": {"k"}, "policy apply": {"demo"},
		"file upload": {"x", "y"}, "file download": {"x", "y"}, "terraform destroy": {"--yes"},
	}[pathOf(command)]...)
	if command.Flags().Lookup("targets") != nil {
		words = append(words, "-t", "a")
	}
	return words
}

func TestEveryFlagOfARunReachesItsScheduleOrIsRefused(t *testing.T) {
	d := newDesk(t)
	d.Write("bolt-project.yaml", "name: demo\npolicies: [demo]\n")
	d.Write("manifests/init.pp", "class demo {}")
	samples := map[string]string{"var": "k=v", "env-var": "k=v", "params": `{"k": 1}`}
	// These do as little in a run, or fail for another flag that is there or for lack of a terminal.
	exempt := []string{"ssl", "no-ssl", "ssl-verify", "no-ssl-verify", "yes", "execute", "password-prompt", "sudo-password-prompt"}
	workOf := func(order *client.Order) string {
		text, err := json.Marshal([]any{order.Input, order.Request})
		require.NoError(t, err)
		return string(text)
	}
	root := newRoot(&app{})
	for _, path := range schedulable(root) {
		command, _, err := root.Find(strings.Fields(path))
		require.NoError(t, err)
		plain, err := d.tickOf(leastOf(command)...)
		require.NoError(t, err, path)

		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(exempt, flag.Name) {
				return
			}
			var order *client.Order
			values := []string{"true", "3"}
			if special := samples[flag.Name]; special != "" {
				values = []string{special}
			}
			for _, value := range values {
				if order, err = d.tickOf(append(leastOf(command), "--"+flag.Name+"="+value)...); err == nil {
					break
				}
				if text := err.Error(); strings.Contains(text, "--"+flag.Name) && !strings.Contains(text, "invalid argument") {
					return
				}
			}
			if assert.NoError(t, err, "%s: none of the values suits --%s", path, flag.Name) {
				assert.NotEqual(t, workOf(plain), workOf(order), "%s: a schedule ignores --%s. Put it in the order, or in notForSchedules.", path, flag.Name)
			}
		})
	}
}

func TestATickNamesTheProjectsFilesAndHoldsNone(t *testing.T) {
	d := newDesk(t)
	d.Write("in/file", "the content")
	for field, words := range map[string][]string{
		"manifest": {"apply", d.Path("in/file")}, "script": {"script", "run", d.Path("in/file")},
		"source": {"file", "upload", d.Path("in/file"), "/x"}, "destination": {"file", "download", "/x", d.Path("in/file")},
	} {
		order, err := d.tickOf(append(words, "-t", "a")...)
		require.NoError(t, err)
		assert.Contains(t, string(order.Input), fmt.Sprintf(`%q:"in/file"`, field))
		assert.Empty(t, order.Request.Code+string(order.Request.Script)+order.Request.SourcePath, field)
	}
}

func TestOnlyATickThatChangesNothingIsCutShort(t *testing.T) {
	d := newDesk(t)
	for line, limit := range map[string]string{
		"apply site.pp -t a --noop": `"timeout":"54m0s"`, "apply site.pp -t a --noop --timeout 5s": `"timeout":"5s"`,
		"terraform plan": `"timeout":"54m0s"`, "facts refresh -t a": `"time_limit":"54m0s"`,
		"apply site.pp -t a": "", "terraform apply": "", "reboot -t a": "",
	} {
		order, err := d.tickOf(strings.Fields(line)...)
		require.NoError(t, err)
		if assert.Contains(t, string(order.Input), limit, line); limit == "" {
			assert.NotContains(t, string(order.Input), "timeout", line)
		}
	}
}

func TestASchedulesSecretsAreSealedForAsLongAsItLives(t *testing.T) {
	d := newDesk(t)
	create := []string{"schedule", "create", "s", "--every", "1h", "--", "command", "run", "uptime", "-t", "a", "--env-var", "K=hunter2", "-p", "hunter3"}
	require.Contains(t, d.starter(create...).out.String(), "created")
	handle := d.temporal.Schedules().GetHandle(t.Context(), "demo-s")
	described, err := handle.Describe(t.Context())
	require.NoError(t, err)
	action := described.Schedule.Action.(*sdk.ScheduleWorkflowAction)
	assert.NotContains(t, fmt.Sprint(action), "hunter")
	var input workflows.RunCommandInput
	require.NoError(t, json.Unmarshal(action.Args[0].(*commonpb.Payload).GetData(), &input))

	shownAs := func() string {
		var shown schedule.Description
		require.NoError(t, json.Unmarshal([]byte(d.starter("schedule", "show", "s").out.String()), &shown))
		return shown.Action
	}
	assert.Equal(t, "command run uptime --targets a --env-var 'K=[redacted]' --password '[redacted]'", shownAs())

	// The command line is not shown for what someone has since edited in Temporal.
	input.Targets = workflows.List{"b"}
	require.NoError(t, handle.Update(t.Context(), sdk.ScheduleUpdateOptions{DoUpdate: func(sdk.ScheduleUpdateInput) (*sdk.ScheduleUpdate, error) {
		action.Args = []any{input}
		return &sdk.ScheduleUpdate{Schedule: &described.Schedule}, nil
	}}))
	assert.Equal(t, "RunCommand on b", shownAs())

	afterPruning := func() (map[string]string, error) {
		d.tamper(`UPDATE requests SET created_at = 1`)
		require.Zero(t, d.starter("prune", "--older-than", "0s").status)
		records, err := d.Site.OpenStore(t.Context())
		require.NoError(t, err)
		defer records.Close()
		request, err := records.Request(t.Context(), input.Request)
		return request.Env, err
	}
	env, err := afterPruning()
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"K": "hunter2"}, env)
	require.Zero(t, d.starter("schedule", "delete", "s").status)
	_, err = afterPruning()
	assert.ErrorIs(t, err, store.ErrNotFound)
}

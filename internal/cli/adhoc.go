package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// processFlags belong to commands and scripts.
type processFlags struct {
	fleetFlags
	env []string
}

func (f *processFlags) add(a *app, command *cobra.Command) {
	command.Flags().StringArrayVar(&f.env, "env-var", nil, "set `NAME=VALUE` in the environment")
	f.fleetFlags.add(a, command)
}

func (f *processFlags) draft(ctx context.Context, a *app, command wire.Command) (client.Order, error) {
	env, err := pairs("--env-var", f.env)
	if err != nil {
		return client.Order{}, err
	}
	for name := range env {
		if !variableName.MatchString(name) {
			return client.Order{}, fault.New(fault.Usage, "%q cannot be an environment variable. Use letters, digits and underscores.", name)
		}
	}
	order, err := f.fleetFlags.draft(ctx, a, command)
	order.Request.Env = env
	return order, err
}

// argumentText reads an argument that may also be @FILE, or - for stdin.
func (a *app) argumentText(argument string) (string, error) {
	var text []byte
	var err error
	if path, isFile := strings.CutPrefix(argument, "@"); isFile {
		text, err = textfile.Read(path)
	} else if argument != "-" {
		return argument, nil
	} else {
		text, err = textfile.ReadStream("stdin", a.in)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

func commandCommand(a *app) *cobra.Command {
	var flags processFlags
	run := &cobra.Command{
		Use:   "run COMMAND --targets TARGETS",
		Short: "Run a shell command. COMMAND may be @FILE, or - for stdin",
		Example: "  starter command run uptime -t all\n" +
			"  starter command run 'apt-get upgrade -y' -t web --run-as root --batch-size 10% --stream",
		Args: takes("COMMAND"),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.RunCommand)
			if err == nil {
				order.Request.Code, err = a.argumentText(arguments[0])
			}
			if err != nil {
				return order, err
			}
			return withInput(order, workflows.RunCommandInput{Fleet: flags.fleet, Options: flags.options})
		}),
	}
	flags.add(a, run)
	return noun("command", "Run a shell command", run)
}

func scriptCommand(a *app) *cobra.Command {
	var flags processFlags
	run := &cobra.Command{
		Use:     "run SCRIPT [ARGUMENT...] --targets TARGETS",
		Short:   "Send a script and run it. SCRIPT is a file, or MODULE/PATH",
		Example: "  starter script run ./check.sh -t web\n  starter script run site/scripts/rotate.sh -t web -- --keep 3",
		Args:    takes("SCRIPT", "ARGUMENT..."),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.RunScript)
			if err != nil {
				return order, err
			}
			script, err := a.attach(&order, arguments[0], attachScript)
			if err != nil {
				return order, err
			}
			order.Request.Arguments = arguments[1:]
			return withInput(order, workflows.RunScriptInput{Fleet: flags.fleet, Options: flags.options, Script: script})
		}),
	}
	flags.add(a, run)
	return noun("script", "Run a script", run)
}

// inModule reports whether a source can only be MODULE/PATH, which the worker looks up.
func inModule(source string) bool {
	_, err := os.Stat(source)
	return errors.Is(err, fs.ErrNotExist) && strings.Contains(source, "/") && !strings.HasPrefix(source, ".") && !filepath.IsAbs(source)
}

func attachScript(order *client.Order, path string) (err error) {
	order.Subject = path + " " + order.Subject
	if inModule(path) {
		return nil
	}
	order.Request.Object = path
	if order.Request.Script, err = textfile.ReadBytes(path); len(order.Request.Script) == 0 {
		order.Request.Script = []byte("\n")
	}
	return rememberSource(order, path, err)
}

// rememberSource notes where a manifest or script was read, so that a retry can read it again.
func rememberSource(order *client.Order, path string, readErr error) (err error) {
	order.Request.ReadFrom, err = filepath.Abs(path)
	return errors.Join(readErr, err)
}

func fileCommand(a *app) *cobra.Command {
	return noun("file", "Copy files", uploadCommand(a), downloadCommand(a))
}

// pathsAreText refuses what a workflow's input, which is JSON, would turn into another name.
func pathsAreText(_ *cobra.Command, paths []string) error {
	for _, path := range paths {
		if !utf8.ValidString(path) {
			return fault.New(fault.Usage, "The path %q is not UTF-8. Rename it, or copy the directory that holds it.", path)
		}
	}
	return nil
}

func uploadCommand(a *app) *cobra.Command {
	var flags fleetFlags
	command := &cobra.Command{
		Use:     "upload SOURCE DESTINATION --targets TARGETS",
		Short:   "Copy a file or directory to the targets. SOURCE is a path, or MODULE/PATH",
		Example: "  starter file upload ./motd /etc/motd -t web --run-as root",
		Args:    cobra.MatchAll(takes("SOURCE", "DESTINATION"), pathsAreText),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.Upload)
			if err != nil {
				return order, err
			}
			source, err := a.attach(&order, arguments[0], attachUpload)
			if err != nil {
				return order, err
			}
			return withInput(order, workflows.UploadFileInput{Fleet: flags.fleet, Options: flags.options, Source: source, Destination: arguments[1]})
		}),
	}
	flags.add(a, command)
	return command
}

func attachUpload(order *client.Order, source string) (err error) {
	order.Subject = source + " " + order.Subject
	if !inModule(source) {
		order.Request.Object = source
		order.Request.SourcePath, err = filepath.Abs(source)
	}
	return err
}

// downloadPlace is the caller's directory for a run. A schedule has no caller, and writes to the worker's.
func (a *app) downloadPlace(order *client.Order, dir string) (_ string, err error) {
	if a.scheduling != nil {
		return a.locate(dir)
	}
	if order.Request.DownloadToStore, err = a.onCluster(); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func downloadCommand(a *app) *cobra.Command {
	var flags fleetFlags
	command := &cobra.Command{
		Use:     "download SOURCE DIRECTORY --targets TARGETS",
		Short:   "Copy a file or directory from each target to DIRECTORY/TARGET/",
		Example: "  starter file download /var/log/syslog logs -t web --run-as root",
		Args:    cobra.MatchAll(takes("SOURCE", "DIRECTORY"), pathsAreText),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.Download)
			if err != nil {
				return order, err
			}
			destination, err := a.downloadPlace(&order, arguments[1])
			if err != nil {
				return order, err
			}
			order.Subject = arguments[0] + " " + order.Subject
			return withInput(order, workflows.DownloadFileInput{Fleet: flags.fleet, Options: flags.options, Source: arguments[0], Destination: destination})
		}),
	}
	flags.add(a, command)
	return command
}

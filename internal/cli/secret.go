package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/textfile"
)

// secretHook asks the plugin of that name.
type secretHook func(ctx context.Context, plugins *plugin.Resolver, name string, arguments []string) (any, error)

func secretCommand(a *app) *cobra.Command {
	var force bool
	createKeys := a.askingSecretPlugin(&cobra.Command{
		Use: "createkeys", Short: "Make the project's key pair", Args: takes(),
	}, func(ctx context.Context, plugins *plugin.Resolver, name string, _ []string) (any, error) {
		return plugins.CreateKeys(ctx, name, force)
	})
	createKeys.Flags().BoolVar(&force, "force", false, "replace the keys; what was encrypted for the old ones is lost")

	encrypt := a.askingSecretPlugin(&cobra.Command{
		Use: "encrypt [TEXT]", Short: "Encrypt a value. Without TEXT, which other users can see, it asks or reads stdin",
		Example: "  starter secret encrypt\n  starter secret encrypt < tls.key", Args: secretArgument,
	}, func(ctx context.Context, plugins *plugin.Resolver, name string, arguments []string) (any, error) {
		plain, err := a.secretText(ctx, arguments, "Value to encrypt")
		if err != nil {
			return nil, err
		}
		return plugins.Encrypt(ctx, name, plain)
	})

	decrypt := a.askingSecretPlugin(&cobra.Command{
		Use: "decrypt [VALUE]", Short: "Decrypt a value. Without VALUE it asks or reads stdin",
		Example: "  starter secret decrypt 'ENC[PKCS7,MIIB...]'", Args: secretArgument,
	}, func(ctx context.Context, plugins *plugin.Resolver, name string, arguments []string) (any, error) {
		encrypted, err := a.secretText(ctx, arguments, "Value to decrypt")
		if err != nil {
			return nil, err
		}
		return plugins.Decrypt(ctx, name, encrypted)
	})
	return noun("secret", "Make keys, and encrypt and decrypt values", createKeys, encrypt, decrypt)
}

func secretArgument(_ *cobra.Command, given []string) error {
	if len(given) > 1 {
		return fault.New(fault.Usage, "there are too many arguments. Quote a value that has spaces")
	}
	return nil
}

// askingSecretPlugin completes a command that prints a hook's answer.
func (a *app) askingSecretPlugin(command *cobra.Command, hook secretHook) *cobra.Command {
	var flags targetFlags
	name := command.Flags().String("plugin", plugin.PKCS7, "the secret `plugin` to ask")
	flags.addModulepath(command.Flags())
	command.RunE = func(command *cobra.Command, arguments []string) error {
		content, err := flags.readContent(command.Context(), a)
		if err != nil {
			return err
		}
		answer, err := hook(command.Context(), content.Plugins, *name, arguments)
		if err != nil {
			return err
		}
		return a.printValue(answer)
	}
	return command
}

// secretText takes an argument as it is, since a password may begin with @. One line on stdin loses
// its end, as echo adds one. Several lines, such as a key, are kept whole.
func (a *app) secretText(ctx context.Context, arguments []string, question string) (text string, err error) {
	switch {
	case len(arguments) == 1 && arguments[0] != "-":
		return arguments[0], nil
	case isTerminal(a.in):
		text, err = a.askSecret(ctx, question)
	default:
		var piped []byte
		piped, err = textfile.ReadStream("stdin", a.in)
		text = string(piped)
		if line, rest, ended := strings.Cut(text, "\n"); ended && rest == "" {
			text = strings.TrimSuffix(line, "\r")
		}
	}
	if err == nil && text == "" {
		err = fault.New(fault.Usage, "No value was given. Type it when asked, send it to stdin, or give it as an argument.")
	}
	return text, err
}

// printValue prints one of the user's values. Text goes to a pipe or a file exactly, and ends its line.
func (a *app) printValue(value any) error {
	if a.wantsJSON() {
		return render.JSON(a.out, value)
	}
	text := render.Plain(value)
	if isTerminal(a.out) {
		text = render.Text(text)
	}
	_, err := fmt.Fprintln(a.out, strings.TrimSuffix(text, "\n"))
	return err
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

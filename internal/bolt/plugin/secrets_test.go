package plugin

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlySecretPluginsGiveSecrets(t *testing.T) {
	t.Setenv("STAGE", "production")
	p := newProject(t, files{
		"safe/bolt_plugin.json":           "{}",
		"safe/tasks/secret_decrypt.sh":    "",
		"safe/tasks/resolve_reference.sh": "#!/bin/sh\necho '{\"value\": {\"keys\": [\"decrypted\"]}}'",
	})
	p.Prompt = func(_ context.Context, message string) (string, error) { return "typed " + message, nil }
	resolver := NewResolver(p.Config)
	_, err := resolver.Resolve(t.Context(), parse(t, "{_plugin: prompt, message: elsewhere}"))
	require.NoError(t, err)
	vars, err := resolver.Resolve(t.Context(), parse(t, "[plain, {_plugin: env_var, var: STAGE}, {_plugin: safe}, {a: {_plugin: prompt, message: here}}]"))
	require.NoError(t, err)
	assert.Equal(t, []string{"decrypted", "typed here"}, resolver.SecretsIn(vars))
}

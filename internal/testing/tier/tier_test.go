package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func TestWhatATestUsesDecidesItsTier(t *testing.T) {
	tests, err := sortTests(writeFiles(t, map[string]string{
		"helpers_test.go": `package p
			import ("m/internal/testing/labtest"; pg "m/internal/testing/pgtest")
			var _, dir = 1, labtest.Dir()
			func TestMain(m *testing.M) { labtest.Main(m) }
			func TestDirect(t *testing.T) { pg.Start(t) }
			func TestBesideThem(t *testing.T) { _ = pure() }
			func (r rig) reboot() { labtest.Reboot() }
			func pure() int { return pure() }`,
		"other_test.go": `package p
			func TestThroughAMethod(t *testing.T) { crash() }
			func TestThroughAVariable(t *testing.T) { print(dir) }
			func FuzzLikeAName(f *testing.F) { labtest := 1; print(labtest) }
			func crash() { newRig().reboot() }
			func Testament() {}`,
	}))
	require.NoError(t, err)
	assert.Equal(t, []string{"FuzzLikeAName", "TestBesideThem"}, namesIn(fast, tests))
	assert.Equal(t, []string{"TestDirect", "TestThroughAMethod", "TestThroughAVariable"}, namesIn(slow, tests))
}

func TestATestThatLinksTheServerIsRefused(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"go.mod":               "module go.temporal.io\n",
		"server/temporal/a.go": "package temporal",
		"daemon/a.go":          `package daemon; import _ "go.temporal.io/server/temporal"`,
		"light/a_test.go":      "package light",
		"heavy/a_test.go":      `package heavy_test; import _ "go.temporal.io/daemon"`,
	}))
	require.NoError(t, refuseTheServer([]string{"./light", "./daemon"}))
	assert.ErrorContains(t, refuseTheServer([]string{"./..."}), "the tests of go.temporal.io/heavy link")
}

package sshconfig

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newReader(t *testing.T, files map[string]string) (*Reader, string) {
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, ".ssh", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "HOME", home)), 0o600))
	}
	current, err := user.Current()
	require.NoError(t, err)
	return NewReader(Account{current.Username, home}, filepath.Join(home, ".ssh", "system")), home
}

func TestAgreesWithOpenSSH(t *testing.T) {
	configs := map[string]string{
		"first value wins": "Host web*\n User a\nHost *\n User b\n Port 2200\n",
		"negation":         "Host * !web1 !d?\n User a\nHost !db\n Port 2\n",
		"spelling":         "hOsT\tweb1 db # note\r\n  USER = \"a b\"\r\n\tPort=23 # note\r\n HostName %h.Example.COM\r\n",
		"case":             "Host WEB1\n User a\nMatch originalhost WEB1\n Port 2\n",
		"match host":       "Host db\n HostName real\nMatch host real,x user !nobody,*\n Port 2\nMatch !originalhost db\n User a\n",
		"match exec":       "Match exec \"test %h = db\"\n User a\nMatch host nothing exec false\n Port 2\nMatch all\n Port 3\n",
		"match final":      "Match final host real\n User a\nHost real\n Port 2\nHost db\n HostName real\nMatch canonical all\n Port 3\n",
		"match localuser":  "Match localuser nobody\n User a\nMatch canonical\n Port 2\n",
		"include":          "Host web1\n Include HOME/.ssh/conf.d/* HOME/absent\n Port 9\nHost *\n User z\n",
		"proxies":          "Host db\n ProxyCommand nc \"%h\" 22\nHost web1\n ProxyJump a@b:2\nHost *\n ProxyJump c\n",
	}
	for name, config := range configs {
		t.Run(name, func(t *testing.T) {
			reader, home := newReader(t, map[string]string{"config": config, "conf.d/.swap": "User hidden", "conf.d/a": "User in\nHost db\n User never"})
			for _, alias := range []string{"web1", "WEB1", "db", "other"} {
				output, err := exec.Command("ssh", "-G", "-F", filepath.Join(home, ".ssh", "config"), alias).Output()
				require.NoError(t, err)
				want := map[string]string{}
				for line := range strings.Lines(string(output)) {
					keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
					want[keyword] = value
				}
				host, err := reader.Resolve(Query{Host: alias})
				require.NoError(t, err)
				assert.Equal(t, []string{want["hostname"], want["user"], want["port"], want["proxyjump"], want["proxycommand"]},
					[]string{host.Name(), host.User(), strconv.Itoa(host.Port()), host.Value("proxyjump"), host.Value("proxycommand")}, alias)
			}
		})
	}
}

func TestLayersAndTokens(t *testing.T) {
	reader, home := newReader(t, map[string]string{
		"config": "\ufeffInclude more\nUseKeychain yes\nPort 1", "more": "IdentityFile ~/a\\ b\nHostName real", "system": "IdentityFile c\rHostName no\rUser sys",
	})
	host, err := reader.Resolve(Query{Host: "web", Port: 2})
	require.NoError(t, err)
	assert.Equal(t, []string{"~/a b", "c"}, host.Values("identityfile"))

	t.Setenv("PLACE", "%h")
	path, err := host.ExpandPath("~/%r@%h:%p/%n/%%/${PLACE}")
	require.NoError(t, err)
	assert.Equal(t, home+"/sys@real:2/web/%/%h", path)
	_, err = host.ExpandPath("%z")
	require.ErrorContains(t, err, "%z is not a known token")
}

func TestMistakesAreLocated(t *testing.T) {
	for config, message := range map[string]string{
		"\nPort ssh":      `config line 2: "ssh" is not a port`,
		"User \"open":     "config line 1: a quote is not closed",
		"HostName":        "HostName needs a value",
		"Match host":      "needs a value",
		"Match weather x": `"weather" is not supported`,
		"Include config":  "without end",
	} {
		reader, _ := newReader(t, map[string]string{"config": config})
		_, err := reader.Resolve(Query{Host: "web"})
		assert.ErrorContains(t, err, message)
	}
}

package shellquote_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/shellquote"
)

func TestEveryLoginShellReadsTheWordsBack(t *testing.T) {
	words := []string{`C:\dir\`, "(echo x) #", "hello!world", `it's \' \\ "$HOME"`, "", "~", "{a,b}"}
	for _, shell := range []string{"sh", "bash", "fish", "tcsh"} {
		command := exec.Command(shell, "-c", "printf '[%s]' "+shellquote.ForLogin(words...))
		command.Env = append(command.Environ(), "HOME="+t.TempDir())
		output, err := command.Output()
		require.NoError(t, err, shell)
		assert.Equal(t, "["+strings.Join(words, "][")+"]", string(output), shell)
	}
}

func FuzzAShellReadsTheWordsBack(f *testing.F) {
	for _, seed := range []string{"", "plain", "a b", "it's", `"$(id)" ` + "`id`", "\\", "a\nb", "~", "*", "A=b", "#", "{a,b}", "é\x1b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if strings.Contains(word, "\x00") {
			return // No argument can hold one.
		}
		for _, shell := range []string{"sh", "bash"} {
			output, err := exec.Command(shell, "-c", "printf '[%s]' "+shellquote.Join(word, word)).Output()
			require.NoError(t, err)
			assert.Equal(t, strings.Repeat("["+word+"]", 2), string(output))
		}
	})
}

package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
)

func linkBoltCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "link-bolt [DIRECTORY]",
		Short: "Make a link named bolt, through which scripts written for Bolt run on Rivet",
		Long: "Make a link named bolt in DIRECTORY (default: /usr/local/bin). Called through it, Rivet takes Bolt's command line,\n" +
			"and gives Bolt's output and exit codes. Nothing that is there already is replaced. Remove the link to undo it.",
		Example: "  sudo starter link-bolt\n  starter link-bolt ~/.local/bin",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			link, err := filepath.Abs(filepath.Join(append(arguments, "/usr/local/bin")[0], boltName))
			if err != nil {
				return err
			}
			return a.linkBolt(link)
		},
	}
}

func (a *app) linkBolt(link string) error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	// An upgrade may move the file, and keep a link to it on PATH.
	if onPath, err := exec.LookPath("starter"); err == nil && sameFile(onPath, own) {
		own = onPath
	}
	if err = os.MkdirAll(filepath.Dir(link), 0o755); err == nil {
		err = os.Symlink(own, link)
	}
	switch _, absent := os.Lstat(link); {
	case err == nil || sameFile(link, own):
	case errors.Is(err, fs.ErrExist) && absent == nil:
		return fault.New(fault.File, "%s is there already, and is not this Rivet. Uninstall Bolt or remove that file, "+
			"or name a directory that comes before it on PATH.", link)
	default:
		return fault.New(fault.File, "Could not make the link: %v. Use sudo, or name a directory of your own that is on PATH.", err)
	}
	if found, err := exec.LookPath(boltName); err != nil || !sameFile(found, own) {
		a.warn(fmt.Sprintf("`bolt` does not lead to the link yet. Put %s first on PATH.", filepath.Dir(link)))
	}
	if a.wantsJSON() {
		return render.JSON(a.out, data.Map{"link": link, "program": own})
	}
	_, err = fmt.Fprintf(a.out, "%s leads to %s.\n", render.Line(link), render.Line(own))
	return err
}

func sameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

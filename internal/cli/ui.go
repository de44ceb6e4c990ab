package cli

import (
	"cmp"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
)

func uiCommand(a *app) *cobra.Command {
	var open bool
	command := &cobra.Command{
		Use: "ui [RUN_ID]", Short: "Print the link to the Web UI. Whoever has a local link can control runs",
		Example: "  starter ui\n  starter ui --open", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRuns(a),
		RunE: func(command *cobra.Command, arguments []string) error {
			client, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			workflowID, runID := "", ""
			for _, id := range arguments {
				run, err := a.findRun(command.Context(), id)
				if err != nil {
					return err
				}
				workflowID, runID = run.WorkflowID, run.ID
			}
			link := cmp.Or(client.Engine.UILink(workflowID), a.settings.RunPage(runID))
			if link == "" {
				return fault.New(fault.Usage, "Rivet does not know where this cluster's Web UI is. Set RIVET_UI_URL, or RIVET_PAGES_URL for the workers' run pages.")
			}
			if open {
				a.openInBrowser(link)
			}
			if a.wantsJSON() {
				return render.JSON(a.out, map[string]string{"url": link})
			}
			fmt.Fprintln(a.out, link)
			return nil
		},
	}
	command.Flags().BoolVar(&open, "open", false, "also open it in a browser")
	return command
}

// openInBrowser goes through a private file, as other users could read a link on a command line.
func (a *app) openInBrowser(link string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	page := filepath.Join(a.site.StateDir, "ui.html")
	err := os.WriteFile(page, fmt.Appendf(nil, `<meta http-equiv="refresh" content="0; url=%s">`, html.EscapeString(link)), 0o600)
	if err == nil {
		err = exec.Command(opener, page).Start()
	}
	if err != nil {
		a.warn(fmt.Sprintf("Could not open a browser, so open the link yourself: %v", err))
	}
}

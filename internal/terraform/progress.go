package terraform

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/remote/job"
)

// address matches a resource instance at the start of a line. Keys in brackets may hold anything.
const address = `(?:[\pL\pN_.-]|\[\d+\]|\["(?:[^"\\]|\\.)*"\])+(?: \(deposed object \w+\))?`

var (
	changeBegun  = regexp.MustCompile(`(?m)^\S.*: (Creating|Modifying|Destroying|Importing|Provisioning|Forgetting|Removing)\b`)
	resourceLine = regexp.MustCompile(`^` + address + `: (?:(?:Creating|Modifying|Destroying|Importing|Reading|Refreshing state)\.\.\.|` +
		`Still \w+\.\.\.|(?:Creation|Modifications|Destruction|Read|Import) complete(?: after \w+)?|Provisioning with '[\w-]+'\.\.\.)`)
	changeWords = regexp.MustCompile(`: (\w+)(?:\.\.\.| complete(?: after \w+)?)$`)
	elapsed     = regexp.MustCompile(`(\w+ elapsed)\]$`)
	totalLine   = regexp.MustCompile(`^(?:Plan: \d[\w ,]+\.|(?:Apply|Destroy) complete! Resources: [\w ,]+\.|No changes\.)`)
)

// Progress picks out the lines of stdout that are worth showing live. It leaves out resource
// IDs, which may be made from variables, whatever provisioners print, and all but a warning's title.
func Progress(line string) (text string, ok bool) {
	line = strings.TrimRight(line, "\r\n")
	if total := totalLine.FindString(line); total != "" {
		return total, true
	}
	if strings.HasPrefix(line, "Warning: ") {
		return oneLine(line), true
	}
	if text = resourceLine.FindString(line); text == "" {
		return "", false
	}
	if waited := elapsed.FindStringSubmatch(line[len(text):]); waited != nil {
		text += " [" + waited[1] + "]"
	}
	return oneLine(text), true
}

// Account says what an apply or a destroy did before it failed, from its stdout.
func Account(outcome job.Outcome) string {
	counts := map[string]int{}
	for line := range strings.Lines(string(outcome.Stdout)) {
		if words := changeWords.FindStringSubmatch(resourceLine.FindString(line)); words != nil {
			counts[words[1]]++
		}
	}
	added, changed, destroyed := counts["Creation"], counts["Modifications"], counts["Destruction"]
	unfinished := counts["Creating"] + counts["Modifying"] + counts["Destroying"] - added - changed - destroyed
	account := fmt.Sprintf("%d added, %d changed, %d destroyed and %d left unfinished", added, changed, destroyed, max(unfinished, 0))
	if outcome.Truncated {
		return "at least " + account
	}
	return account
}

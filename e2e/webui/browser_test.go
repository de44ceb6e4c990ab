package webui_test

import (
	"context"
	_ "embed"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

//go:embed page.js
var pageHelpers string

// browser is a tab of headless Chromium. It fails its test if a page asks another machine for anything.
type browser struct {
	t   *testing.T
	tab context.Context
	// workflows is the address of the list of runs.
	workflows string
}

// openBrowser follows a link from `starter ui`.
func openBrowser(t *testing.T, link string) *browser {
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, quit := chromedp.NewExecAllocator(context.Background(), options...)
	var requests sync.Map
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(func(event any) {
		if sent, isRequest := event.(*network.EventRequestWillBeSent); isRequest {
			requests.Store(sent.Request.URL, true)
		}
	}))
	address, err := url.Parse(link)
	require.NoError(t, err)
	t.Cleanup(func() {
		closeTab()
		quit()
		var hosts []string
		for request := range requests.Range {
			if asked, err := url.Parse(request.(string)); err == nil && asked.Host != "" && !slices.Contains(hosts, asked.Host) {
				hosts = append(hosts, asked.Host)
			}
		}
		assert.Equal(t, []string{address.Host}, hosts, "the hosts that the pages asked")
	})
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(1400, 1000), chromedp.Navigate(link)))
	return &browser{t: t, tab: tab, workflows: "http://" + address.Host + "/namespaces/default/workflows"}
}

func (b *browser) visit(path string) {
	require.NoError(b.t, chromedp.Do(b.tab, chromedp.Navigate(b.workflows+path)))
}

// call runs one of page.js's helpers. It gives the zero value while a page is being replaced.
func call[T any](b *browser, helper string, arguments ...string) T {
	ctx, cancel := context.WithTimeout(b.tab, harness.Patience)
	defer cancel()
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		quoted[i] = fmt.Sprintf("%q", argument)
	}
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[T](pageHelpers+"rivet."+helper+"("+strings.Join(quoted, ",")+")"))
	return value
}

func (b *browser) text() string { return call[string](b, "text") }

func (b *browser) search(query string) []string { return call[[]string](b, "search", query) }

func (b *browser) until(what string, happened func() bool) {
	b.t.Helper()
	b.t.Log("waiting for", what)
	for deadline := time.Now().Add(harness.Patience); !happened(); time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(b.t, "gave up waiting for "+what, "the page says: %s", b.text())
		}
	}
}

func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(text, func() bool { return strings.Contains(b.text(), text) })
	}
}

func (b *browser) click(selector, label string) {
	b.t.Helper()
	b.until(selector+" "+label, func() bool { return call[bool](b, "click", selector, label) })
}

// openRun goes by way of the list, which is much quicker than loading the Web UI again.
func (b *browser) openRun(id string) {
	b.click("a", "Back to Workflows")
	b.click("td a", id)
}

func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.until(selector, func() bool { return call[bool](b, "type", selector, text) })
}

// startCopy presses "Start Workflow Like This One" on an open run, and starts it as it stands.
func (b *browser) startCopy() {
	b.click("button", "More Actions")
	b.click("[role=menuitem]", "Like This One")
	b.see(`"request"`)
	b.click("button[data-testid=start-workflow-button]", "")
}

// isRefused drops the token, and wants nothing of some pages.
func (b *browser) isRefused(paths ...string) {
	_, err := chromedp.Call(b.tab, network.ClearBrowserCookies, cdp.Empty{})
	require.NoError(b.t, err)
	site, _, _ := strings.Cut(b.workflows, "/namespaces/")
	for _, path := range paths {
		require.NoError(b.t, chromedp.Do(b.tab, chromedp.Navigate(site+path)))
		assert.Equal(b.t, "Run 'starter ui' in the project, and open the link that it prints. ", b.text(), path)
	}
}

// photograph remakes a picture in the docs, if RIVET_SCREENSHOTS names their directory.
func (b *browser) photograph(name string) {
	if dir := os.Getenv("RIVET_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.tab, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(dir+"/"+name, picture, 0o644))
	}
}

//go:build linux && heavy

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
)

// tab is a page in a real Chromium.
type tab struct {
	*grid
	page *rod.Page

	mu         sync.Mutex
	complaints []string
}

func (g *grid) openBrowser() *tab {
	flags := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--remote-debugging-port=0", "--user-data-dir=" + filepath.Join(g.root, "chromium"),
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 { // as which it does not start otherwise
		flags = append(flags, "--no-sandbox")
	}
	cmd := exec.Command("chromium", flags...)
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.root}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	chromium := g.launch(cmd)
	chromium.says("/devtools/browser/")
	browser := rod.New().ControlURL(regexp.MustCompile(`ws://\S+`).FindString(chromium.stderr())).NoDefaultDevice()
	g.must(browser.Connect())
	g.t.Cleanup(func() { _ = browser.Close(); chromium.wait() }) // it may close before it answers
	page, err := browser.Page(proto.TargetCreateTarget{})
	g.must(err)
	t := &tab{grid: g, page: page}
	t.resize(1200)
	go page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { t.complain(e.ExceptionDetails.Exception.Description) },
		func(e *proto.RuntimeConsoleAPICalled) { t.complain(fmt.Sprint("console.", e.Type)) },
		func(e *proto.LogEntryAdded) { t.complain(e.Entry.Text + " " + e.Entry.URL) },
		func(*proto.PageJavascriptDialogOpening) {
			_ = proto.PageHandleJavaScriptDialog{Accept: true}.Call(page)
		},
	)()
	return t
}

func (t *tab) complain(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.complaints = append(t.complaints, text)
}

func (t *tab) checkConsole() {
	t.mu.Lock()
	defer t.mu.Unlock()
	equal(t.t, "the console", strings.Join(t.complaints, "\n"), "")
}

func (t *tab) resize(width int) {
	t.must(t.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 900, DeviceScaleFactor: 1}))
}

// eval gives "" while the page is being replaced.
func (t *tab) eval(expression string) string {
	result, err := t.page.Eval("() => String(" + expression + ")")
	if err != nil {
		return ""
	}
	return result.Value.Str()
}

func (t *tab) shows(selector, text string) {
	t.t.Helper()
	t.until(fmt.Sprintf("%q in %s", text, selector), func() bool {
		return strings.Contains(t.eval(fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q)?.textContent", selector)), text)
	})
}

func (t *tab) click(selector, text string) {
	t.t.Helper()
	element, err := t.page.Timeout(t.patience).ElementR(selector, text)
	t.must(err)
	t.must(element.Click(proto.InputMouseButtonLeft, 1))
}

// tabTo moves the focus with the keyboard alone.
func (t *tab) tabTo(selector string) {
	t.t.Helper()
	for presses := 0; t.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) != "true"; presses++ {
		if t.must(t.page.Keyboard.Type(input.Tab)); presses == 50 {
			t.t.Fatalf("the keyboard does not reach %s", selector)
		}
	}
}

func TestTheDashboardInABrowser(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w1", 3)
	link, b := g.dashboard().base, g.openBrowser()
	g.must(b.page.Navigate(link))
	b.shows("#jobs", "No jobs yet")
	b.eval("window.stayed = true")
	job := g.submit(sh(`echo "task {} begins"; `+gate("go{}")+`; [ {} != 2 ] || [ -e mended ] || { echo "<b>no header</b>" >&2; exit 4; }`,
		"--name", "watched", "--range", "1-3")...)
	b.shows("#jobs", "running")
	equal(t, "whether the overview changed in place", b.eval("window.stayed"), "true")

	b.click("#jobs a", "watched")
	b.shows("#log-stdout", "begins")
	b.eval("window.stayed = true")
	b.tabTo(`form[action$="cancel"] button`)
	g.open("go1")
	b.shows("#done", "1 of 3")
	equal(t, "what has the focus after a change", b.eval("document.activeElement.textContent"), "Cancel")
	g.open("go2")
	b.shows("#failures", "exit code 4")
	equal(t, "what has the focus after a button has come before it", b.eval("document.activeElement.textContent"), "Cancel")
	b.shows("#timeline .key", "failed")
	equal(t, "the bars", b.eval("[...document.querySelectorAll('.timeline a rect')].map(r => r.classList[1]).sort()"), "failed,running,useful")
	b.click("#tasks .choices a", "failed")
	g.until("the list of failed tasks", func() bool { return b.eval("document.querySelectorAll('#tasks tbody tr').length") == "1" })
	equal(t, "whether the job's page changed in place", b.eval("window.stayed"), "true")

	b.click("#failures a", "Log of task 2")
	b.shows("#log-stderr", "<b>no header</b>")
	g.open("mended")
	b.click("button", "Retry")
	b.shows("#notice", "Running 1 task again")
	b.shows("#facts .state", "succeeded")
	b.click("#top a", "watched")
	b.shows("#done", "2 of 3")
	b.click("button", "Cancel")
	b.shows("#progress .key", "1 cancelled")

	b.click("nav a", "Workers")
	b.shows("#worker-w1", "ready")
	b.tabTo("#worker-w1 button")
	g.must(b.page.Keyboard.Type(input.Enter))
	b.shows("#worker-w1", "draining")
	equal(t, "the worker's state", g.worker("w1").State, "draining")

	light := b.eval("getComputedStyle(document.body).backgroundColor")
	b.click("#theme", "◐")
	b.resize(360)
	for _, path := range []string{"", "jobs/" + job, "jobs/" + job + "/tasks/2", "workers", "workers/w1", "usage"} {
		g.must(b.page.Navigate(link + path))
		b.shows("footer", "Times are in")
		equal(t, "the overflow at a phone's width of /"+path, b.eval("document.documentElement.scrollWidth > innerWidth"), "false")
		if dark := b.eval("getComputedStyle(document.body).backgroundColor"); slices.Contains([]string{"", light}, dark) {
			t.Errorf("the background of /%s is %q, as before the theme was changed", path, dark)
		}
	}
	b.checkConsole()

	g.stopServer(syscall.SIGKILL)
	b.shows("#trouble", "does not answer")
	g.startServer()
	g.until("the page to recover", func() bool { return b.eval("document.getElementById('trouble').hidden") == "true" })
}

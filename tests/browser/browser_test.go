// Package browser uses the web pages in headless Chromium, which it finds on PATH.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

// chromium starts a browser, which ends with the test.
func chromium(t testing.TB) context.Context {
	cluster.Slow(t, "it runs a browser")
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	home := t.TempDir()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.StartTimeout(cluster.Patience),
		chromedp.Env("XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home), // it writes there whatever its profile is
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it does not start as root otherwise
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx))
	t.Cleanup(func() {
		// One that is only killed leaves its socket in the temporary folder.
		ctx, cancel := context.WithTimeout(ctx, cluster.Patience)
		defer cancel()
		if err := chromedp.Cancel(ctx); err != nil {
			t.Logf("close the browser: %v", err)
		}
	})
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tab fails its test if its page logs an error, or makes a request beyond its origin.
type tab struct {
	t      testing.TB
	ctx    context.Context //nolint:containedctx // it is how chromedp names a tab
	origin string

	mu       sync.Mutex
	requests []string
	console  []string
	expected []string // parts of the messages that the test causes
}

// newTab opens a window with storage of its own.
func newTab(t testing.TB, browser context.Context, origin string) *tab { //nolint:revive // the test comes first
	return openTab(t, browser, origin, chromedp.WithNewBrowserContext())
}

// beside opens a second tab in the same window, which hides the first.
func (p *tab) beside() *tab {
	return openTab(p.t, p.ctx, p.origin, chromedp.WithNewWindow(false))
}

func openTab(t testing.TB, parent context.Context, origin string, option chromedp.ContextOption) *tab { //nolint:revive // likewise
	ctx, cancel := chromedp.NewContext(parent, option)
	p := &tab{t: t, ctx: ctx, origin: origin}
	must(t, chromedp.Do(ctx))
	_, err := chromedp.Call(ctx, network.Enable, network.EnableParams{})
	must(t, err)
	var listening sync.WaitGroup
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	note := func(list *[]string, text string, err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			*list = append(*list, text)
		}
	}
	listening.Go(func() {
		for message, err := range messages {
			note(&p.console, message.Text, err)
		}
	})
	listening.Go(func() {
		for event, err := range requests {
			if err == nil {
				note(&p.requests, event.Request.URL, err)
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		listening.Wait()
		for _, message := range p.console {
			if !slices.ContainsFunc(p.expected, func(part string) bool { return strings.Contains(message, part) }) {
				t.Errorf("the console says: %s", message)
			}
		}
		for _, url := range p.requests {
			if !strings.HasPrefix(url, origin+"/") && !strings.HasPrefix(url, "data:") {
				t.Errorf("the page asked for %s", url)
			}
		}
	})
	p.resize(1280, 800)
	return p
}

func (p *tab) expect(messages ...string) { p.expected = append(p.expected, messages...) }

// asked counts the requests so far whose address has this part.
func (p *tab) asked(part string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, url := range p.requests {
		if strings.Contains(url, part) {
			n++
		}
	}
	return n
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, cluster.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(p.t, err)
	return result
}

// script fills a format with values, as JavaScript's literals.
func script(format string, values ...any) string {
	literals := make([]any, len(values))
	for i, value := range values {
		literals[i], _ = json.Marshal(value)
	}
	return fmt.Sprintf(format, literals...)
}

func eval[T any](p *tab, expression string) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// until waits for an expression to be true.
func (p *tab) until(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(cluster.Patience); !eval[bool](p, "Boolean("+expression+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %s at %s", expression, eval[string](p, "location.href + '\\n' + document.body.innerText.replace(/\\s+/g, ' ').slice(0, 3000)"))
		}
	}
}

// see waits for an element that matches a selector, and has all the texts.
func (p *tab) see(selector string, texts ...string) {
	p.t.Helper()
	p.until(script(`[...document.querySelectorAll(%s)].some(e => (%s ?? []).every(text => e.textContent.includes(text)))`, selector, texts))
}

func (p *tab) gone(selector string) {
	p.t.Helper()
	p.until(script(`!document.querySelector(%s)`, selector))
}

func (p *tab) at(address string) {
	p.t.Helper()
	p.until(script(`location.href === %s`, p.origin+address))
}

func (p *tab) visit(address string) {
	p.t.Helper()
	run(p, chromedp.Navigate(p.origin+address))
	p.see("h1, .empty")
}

// open goes to an address as a link does, which is cheaper than to load the page again.
func (p *tab) open(address string) {
	p.t.Helper()
	eval[any](p, script(`import('/static/address.js').then(({go}) => go(%s) ?? 0)`, address))
	p.see("h1, .empty")
}

func (p *tab) signIn(token string) *tab {
	p.t.Helper()
	p.visit("/queues#token=" + token)
	return p
}

// aim returns the middle of an element, or nothing. Until a click reaches it, window.missed is true and other clicks do nothing.
const aim = `(selector => {
	const target = document.querySelector(selector);
	target?.scrollIntoView({block: 'center'}); // clear of the warning at the top and the notice at the foot
	const box = target?.getClientRects()[0];
	if (!box) return [];
	window.missed = true;
	window.aiming?.abort();
	window.aiming = new AbortController();
	addEventListener('click', event => {
		window.missed = !document.querySelector(selector)?.contains(event.target);
		if (!missed) return aiming.abort();
		event.preventDefault();
		event.stopPropagation();
	}, {capture: true, signal: aiming.signal});
	return [box.x + box.width / 2, box.y + box.height / 2];
})(%s)`

// click tries until the mouse hits the element. An update can move or disable it at any moment, and on a slow machine so can
// the warning that the cluster is not responding.
func (p *tab) click(selector string) {
	p.t.Helper()
	p.see(selector)
	cluster.Eventually(p.t, "a click to reach "+selector, func() bool {
		at := eval[[]float64](p, script(aim, selector))
		if len(at) == 0 {
			return false
		}
		run(p, chromedp.MouseClickXY(at[0], at[1]))
		return !eval[bool](p, `Boolean(window.missed)`)
	})
}

func (p *tab) focus(selector string) {
	p.t.Helper()
	p.see(selector)
	run(p, chromedp.Focus(chromedp.CSS(selector)))
}

func (p *tab) press(keys ...string) {
	p.t.Helper()
	run(p, chromedp.KeyEvent(strings.Join(keys, "")))
}

// search presses / and types. A keyboard sends the key and its character as one event, which press does not.
func (p *tab) search(text string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	must(p.t, err)
	p.press(text)
}

// resize returns once the charts have been drawn at the new width.
func (p *tab) resize(width, height int64) {
	p.t.Helper()
	run(p, chromedp.EmulateViewport(width, height))
	p.drawn()
}

func (p *tab) drawn() {
	p.t.Helper()
	p.until(`[...document.querySelectorAll('.plot')].every(e => e.querySelector('svg')?.getAttribute('width') == e.clientWidth)`)
}

func (p *tab) scheme(name string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	})
	must(p.t, err)
}

// fitsAPhone leaves the window as it found it.
func (p *tab) fitsAPhone() {
	p.t.Helper()
	p.resize(380, 700)
	if over := eval[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
		p.t.Errorf("%s is %d px too wide for a phone", run(p, chromedp.Location()), over)
	}
	p.resize(1280, 800)
}

// card is the selector of the section with a title.
func card(title string) string { return `[aria-label="` + title + `"]` }

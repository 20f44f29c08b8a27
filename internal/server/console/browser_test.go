package console_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

type M = servertest.M

const patience = time.Minute

// loaded is true in the browser once the script has fetched the page.
const loaded = `document.readyState === "complete" && !document.getElementById("loading")`

var updates = regexp.MustCompile(`/send/(PATCH|PUT)/`)

// browser drives a real Chromium as a user would. A script error, a Content Security Policy violation, a request to another
// host, an update with no precondition or an alert dialog fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

// newBrowser starts a browser. Besides the server, it may visit the test's own servers listed in elsewhere.
func newBrowser(t *testing.T, s *servertest.Server, elsewhere ...string) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.NoSandbox,
		chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		stopTab()
		stopBrowser()
		watching.Wait()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	watch(ctx, &watching, runtime.ExceptionThrown, func(e runtime.EventExceptionThrown) {
		t.Errorf("the script failed: %s", servertest.Encode(e.ExceptionDetails))
	})
	watch(ctx, &watching, log.EntryAdded, func(e log.EventEntryAdded) {
		if e.Entry.Source == log.EntrySourceSecurity {
			t.Error(e.Entry.Text)
		}
	})
	watch(ctx, &watching, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) {
		if !slices.ContainsFunc(append([]string{s.URL}, elsewhere...), func(origin string) bool {
			return strings.HasPrefix(e.Request.URL, origin+"/")
		}) {
			t.Errorf("the page asked for %s", e.Request.URL)
		}
		if updates.MatchString(e.Request.URL) && !strings.Contains(servertest.Encode(e.Request.Headers), route.IfVersionHeader) {
			t.Errorf("the page sent an update with no precondition: %s", e.Request.URL)
		}
	})
	watch(ctx, &watching, page.JavascriptDialogOpening, func(e page.EventJavascriptDialogOpening) {
		if e.Type != page.DialogTypeConfirm {
			t.Errorf("a dialog said %s", e.Message)
		}
		_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
	})
	return browser{t: t, ctx: ctx, url: s.URL}
}

func watch[E any](ctx context.Context, watching *sync.WaitGroup, kind cdp.Event[E], see func(E)) {
	events := chromedp.Events(ctx, kind)
	watching.Go(func() {
		for event, err := range events {
			if err == nil {
				see(event)
			}
		}
	})
}

// signedIn is a browser in which the caller has followed a sign-in link.
func signedIn(t *testing.T, s *servertest.Server, as servertest.Caller, elsewhere ...string) browser {
	t.Helper()
	b := newBrowser(t, s, elsewhere...)
	b.open(strings.TrimPrefix(as.Post("/api/sign-in-links", nil).Created().Text("url"), s.URL))
	b.until("signing in", `location.pathname !== "/sign-in" && `+loaded)
	return b
}

func perform[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b browser) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	for _, action := range actions {
		perform(b, action)
	}
}

func (b browser) open(path string) {
	b.t.Helper()
	b.run(chromedp.Navigate(b.url + path))
	b.until(path, loaded)
}

func (b browser) eval(script string) any {
	b.t.Helper()
	return perform(b, chromedp.Evaluate[any](script))
}

// until waits for a script to give a true value, on this page or one that follows it.
func (b browser) until(what, script string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		// The page evaluates the script on every animation frame. A navigation aborts that with an error, so the wait starts again.
		if _, err := chromedp.Run(ctx, chromedp.Evaluate[bool](`new Promise(done => {
			const look = () => { try { if (`+script+`) { done(true); done = null } } catch {} ; if (done) requestAnimationFrame(look) }; look() })`,
			chromedp.EvalAwaitPromise)); err == nil {
			return
		}
	}
	b.t.Fatalf("gave up waiting for %s at %v:\n%v", what, b.eval("location.href"), b.eval("document.body.innerText"))
}

func quoted(text string) string { return servertest.Encode(text) }

// sees waits until the page shows each text.
func (b browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(quoted(text), loaded+` && document.body.innerText.includes(`+quoted(text)+`)`)
	}
}

// misses waits until the page does not show a text.
func (b browser) misses(text string) {
	b.t.Helper()
	b.until("the end of "+quoted(text), loaded+` && !document.body.innerText.includes(`+quoted(text)+`)`)
}

// find returns a JavaScript expression for the first visible element that matches selector and whose text starts with text.
func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility() && e.innerText.trim().startsWith(%s)).sort((a, `+
		`b) => a.innerText.length - b.innerText.length)[0]`,
		quoted(selector), quoted(text))
}

// actOn finds the element and runs the script on it in one evaluation, because a live update may replace the page between two.
func (b browser) actOn(what, element, script string) {
	b.t.Helper()
	for {
		b.until(what, loaded+` && `+element)
		if b.eval(`(() => { let found; try { found = `+element+` } catch {}; if (!found) return false; `+script+`; return true })()`) == true {
			return
		}
	}
}

// press clicks the button, link, disclosure summary or checkbox that has this text.
func (b browser) press(text string) {
	b.t.Helper()
	element := find("button, a, summary, label.check", text)
	b.actOn("something named "+text, element, "found.click()")
}

// fill sets the control with this label. A select takes an option's label.
func (b browser) fill(label, value string) {
	b.t.Helper()
	control := find("label.field > span", label) + ".nextElementSibling"
	b.actOn("the field "+label, control,
		fmt.Sprintf(`found.focus(); found.value = found.options ? [...found.options].find(o => o.text === %s).value : %[1]s;
			for (const type of ["input", "change"]) found.dispatchEvent(new Event(type, {bubbles: true}))`, quoted(value)))
}

// settled waits until every submitted form has its response, and fails if one was refused.
func (b browser) settled() {
	b.t.Helper()
	b.until("the forms", `!document.querySelector("[aria-busy]")`)
	if refusal := b.eval(`[...document.querySelectorAll("output")].map(o => o.textContent).join("")`); refusal != "" {
		b.t.Fatalf("a form was refused: %s", refusal)
	}
}

// inspect runs the accessibility and layout checks that apply to every page, at desktop and at phone width. If
// BELAY_SCREENSHOTS is set, it saves each width in light and in dark in that folder.
func (b browser) inspect(name string) {
	b.t.Helper()
	if unlabelled := b.eval(`[...document.querySelectorAll("input:not([type=hidden]), select, ` +
		`textarea")].filter(c => !c.labels[0]?.textContent.trim()).map(c => c.name).join(" ")`); unlabelled != "" {
		b.t.Errorf("%s: these controls have no label: %s", name, unlabelled)
	}
	if unguarded := b.eval(`[...document.querySelectorAll("form:is([action^='/send/PATCH/'], [action^='/send/PUT/']):not([data-version])")]
		.map(form => form.getAttribute("action")).join(" ")`); unguarded != "" {
		b.t.Errorf("%s: these forms have no precondition: %s", name, unguarded)
	}
	type screen struct {
		name, scheme string
		width        int64
	}
	screens := []screen{{"narrow", "dark", 390}, {"wide", "light", 1280}}
	if os.Getenv("BELAY_SCREENSHOTS") != "" {
		screens = append([]screen{{"narrow-light", "light", 390}, {"wide-dark", "dark", 1280}}, screens...)
	}
	for _, screen := range screens {
		b.run(chromedp.EmulateViewport(screen.width, 800))
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}); err != nil {
			b.t.Fatal(err)
		}
		if b.eval(`document.documentElement.scrollWidth > innerWidth`) == true {
			b.t.Errorf("%s scrolls sideways at %d px", name, screen.width)
		}
		if dir := os.Getenv("BELAY_SCREENSHOTS"); dir != "" {
			picture := perform(b, chromedp.FullScreenshot(100))
			servertest.WriteFile(b.t, filepath.Join(dir, name+"-"+screen.name+".png"), string(picture))
		}
	}
}

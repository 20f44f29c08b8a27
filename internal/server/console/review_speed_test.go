package console_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var turns = flag.Int("turns", 1, "how many times the benchmark of the Changes page opens each change")

// firstScreenTimer notes the time from the start of a navigation until every file on the screen has its lines.
const firstScreenTimer = `(function look() {
	const onScreen = [...document.querySelectorAll(".changed")].filter(file => file.getBoundingClientRect().top < innerHeight);
	if (onScreen.length && onScreen.every(file => file.querySelector(".ln"))) window.firstScreen = performance.now();
	else requestAnimationFrame(look);
})()`

// It is a test, since a browser needs one. The times are only logged, because they depend on what else the machine does.
func TestChangesOf3000FilesAgainstThoseOf30(t *testing.T) {
	w := newWorkshop(t, "")
	b := signedIn(t, w.Server, w.Caller)
	for _, count := range []int{30, 3000} {
		w.done("Many files", fmt.Sprintf(`mkdir -p $(seq -f p%%02g 0 %d); awk 'BEGIN { for (i = 0; i < %d; i++) { `+
			`name = sprintf("p%%02d/file%%04d.go", i / 100, i); `+
			`for (n = 0; n < 40; n++) printf "var name%%d = call(%%d, \"text\") // a remark\n", n, i >name; close(name) } }'`,
			(count-1)/100, count), "Done.")
	}
	if _, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument,
		page.AddScriptToEvaluateOnNewDocumentParams{Source: firstScreenTimer}); err != nil {
		t.Fatal(err)
	}
	var times [2][]float64
	for range *turns + 1 {
		for i := range times {
			b.open(fmt.Sprintf("/c/ACME/issues/ACME-%d/changes", i+1))
			b.until("the first screen", "window.firstScreen")
			times[i] = append(times[i], b.eval("window.firstScreen").(float64))
			b.sees([]string{"30 files +1200", "3000 files +120000"}[i])
		}
	}
	// The encoded size is also known for a file that came from the cache.
	weigh := func(size string) float64 {
		return b.eval(`[...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]`+
			`.reduce((sum, entry) => sum + entry.`+size+`, 0)`).(float64) / 1000
	}
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all[1:]))[*turns/2] }
	t.Logf("30 files: %.0f ms; 3,000: %.0f ms, %.2f ×. The very first opening: %.0f and %.0f ms. A first load: %.0f KB, %.0f KB unpacked",
		median(times[0]), median(times[1]), median(times[1])/median(times[0]), times[0][0], times[1][0],
		weigh("encodedBodySize"), weigh("decodedBodySize"))
	if sent := weigh("encodedBodySize"); sent > 150 {
		t.Errorf("a first load has %.0f KB", sent)
	}

	b.fill("Filter the files", "file299")
	b.keys("9")
	b.sees("p29/file2999.go", `name39 = call(2999, "text")`)

	// A long file goes on as it is scrolled, and a long gap opens from either end.
	w.repo.Commit("old.txt", strings.Repeat("same\n", 200)+"last\n")
	w.done("Long files", "seq -f 'row %g' 3000 >rows.txt; sed -i 's/last/final/' old.txt", "Done.")
	b.open("/c/ACME/issues/ACME-3/changes")
	b.press("↑ 20")
	b.sees("Show 177 unchanged lines")
	b.until("the last row", `scrollTo(0, 1e9), document.querySelector('[data-n="3000"]')`)
	if rows := b.eval(`document.querySelectorAll('[data-path="rows.txt"] .ln').length`); rows != 3000.0 {
		t.Errorf("%v rows are shown", rows)
	}
}

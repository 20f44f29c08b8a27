package document

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The seed is set before flags are parsed, so that -rapid.seed can override it.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

// marked reads a text in which brackets mark a span.
func marked(text string) (string, span) {
	return strings.NewReplacer("[", "", "]", "").Replace(text), span{strings.Index(text, "["), strings.Index(text, "]") - 1}
}

func TestAnAnchorFollowsItsPassage(t *testing.T) {
	pad := strings.Repeat("filler ", 10)
	for name, c := range map[string]struct {
		steps []string
		state string
	}{
		"edits on both sides":      {[]string{"Alpha [rope] omega", "First, the [rope] and so on"}, anchorActive},
		"a like start is inserted": {[]string{"[Step] one", "Step zero\n[Step] one"}, anchorActive},
		"paragraphs swap":          {[]string{"Tie [the knot].\n\nCheck it twice.", "Check it twice.\n\nTie [the knot]."}, anchorActive},
		"the second of twins": {
			[]string{"A" + pad + "go" + pad + "[go]" + pad + "Z", "B" + pad + "go" + pad + "[go]" + pad + "Y"}, anchorActive,
		},
		"changed inside":        {[]string{"Use [a 60 m rope] here", "Use [a 70 m rope] here"}, anchorStale},
		"replaced among others": {[]string{"A" + pad + "[rope]" + pad + "Z", "B" + pad + "[cord]" + pad + "Y"}, anchorStale},
		"stale and then moved":  {[]string{"Use [60 m] here", "Use [70 m] here", "Do use [70 m] here"}, anchorStale},
		"changed back":          {[]string{"Use [60 m] here", "Use [70 m] here", "Use [60 m] here"}, anchorActive},
		"deleted":               {[]string{"Alpha [rope] omega", "Alpha omega"}, anchorOrphaned},
		"deleted beside a twin": {[]string{"A rope." + pad + "[rope]!", "A rope." + pad + "!"}, anchorOrphaned},
		"everything replaced":   {[]string{"Alpha [rope] omega", "Nothing left."}, anchorOrphaned},
		"emptied and restored":  {[]string{"Alpha [rope] omega", "", "So. Alpha [rope] omega"}, anchorActive},
	} {
		before, at := marked(c.steps[0])
		a := newAnchor(before, at)
		for _, step := range c.steps[1:] {
			var after string
			after, at = marked(step)
			a, before = anchorsAfterEdit(before, after, []anchor{a})[0], after
		}
		if a.State != c.state || c.state != anchorOrphaned && a.Span != at {
			t.Errorf("%s: %s at %v, want %s at %v", name, a.State, a.Span, c.state, at)
		}
	}
}

// noise generates text from a small alphabet, so that passages repeat. Two of the letters share their first UTF-8 byte.
func noise(least, most int) *rapid.Generator[string] {
	return rapid.StringOfN(rapid.SampledFrom([]rune("ab \néè🧗")), least, most, -1)
}

func TestAnAnchorIsAlwaysTrueToTheText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head, exact := noise(0, 80).Draw(t, "head"), noise(1, 8).Draw(t, "exact")
		text := head + exact + noise(0, 80).Draw(t, "tail")
		a := newAnchor(text, span{len(head), len(head) + len(exact)})
		for range 5 {
			runes := []rune(text)
			from := rapid.IntRange(0, len(runes)).Draw(t, "from")
			to := rapid.IntRange(from, len(runes)).Draw(t, "to")
			after := string(runes[:from]) + noise(0, 30).Draw(t, "insert") + string(runes[to:])
			a, text = anchorsAfterEdit(text, after, []anchor{a})[0], after
			passage := text[a.Span.Start:a.Span.End]
			if a.Quote.Exact != exact || (a.State == anchorActive) != (passage == exact) || (a.State == anchorOrphaned) != (passage == "") ||
				!utf8.ValidString(a.Quote.Prefix) || !utf8.ValidString(a.Quote.Suffix) ||
				string([]rune(text)[a.Position.MarkdownStart:a.Position.MarkdownEnd]) != passage {
				t.Fatalf("%+v in %q", a, text)
			}
		}
	})
}

func TestAUniquePassageSurvivesAnyEditAroundIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const exact = "<the crux>"
		place := func() (string, span) {
			head := noise(0, 80).Draw(t, "head")
			return head + exact + noise(0, 80).Draw(t, "tail"), span{len(head), len(head) + len(exact)}
		}
		before, from := place()
		after, to := place()
		if a := anchorsAfterEdit(before, after, []anchor{newAnchor(before, from)})[0]; a.State != anchorActive || a.Span != to {
			t.Fatalf("%+v in %q", a, after)
		}
	})
}

func TestTheLargestDocumentKeepsAllItsAnchorsWithinTheBudget(t *testing.T) {
	var text strings.Builder
	var spans []span
	for i := range maxThreads {
		start := text.Len()
		fmt.Fprintf(&text, "Pitch %03d", i)
		spans = append(spans, span{start, text.Len()})
		text.WriteString(strings.Repeat(" rope", 207))
	}
	before := text.String()
	e := newEdit(before, "!"+before+"!")
	for _, at := range spans {
		a := e.moveAnchor(anchor{State: anchorActive, Quote: quoteAt(before, at), Span: at})
		if a.State != anchorActive || a.Span.Start != at.Start+1 {
			t.Fatalf("%v became %+v", at, a)
		}
	}
	e.budget = 0
	if a := e.moveAnchor(newAnchor(before, spans[9])); a.State != anchorOrphaned {
		t.Errorf("with no budget left: %+v", a)
	}
}

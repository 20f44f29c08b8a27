package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/stringx"
)

// words turns one of Belay's own names, such as in_review, into a label.
func words[T ~string](name T) string { return capital(strings.ReplaceAll(string(name), "_", " ")) }

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func short(digest string) string { return digest[:min(len(digest), 12)] }

// count formats a number with commas as thousands separators.
func count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(int64(n)) + " " + noun
}

func size(n int64) string {
	switch {
	case n < 1<<10:
		return fmt.Sprintf("%d B", n)
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", int(d.Minutes()), int(d.Seconds())%60)
	default:
		return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
	}
}

// clockSkew is the most by which another server's clock is assumed to differ from this server's.
const clockSkew = 2 * time.Second

// relative formats a time as "5 min ago" or "in 2 h", since the server does not know the reader's time zone.
func relative(t time.Time) string {
	d, format := time.Since(t), "%s ago"
	if d < 0 {
		d, format = -d, "in %s"
	}
	switch {
	case d < time.Minute && time.Until(t) > clockSkew:
		return "in under a minute"
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf(format, fmt.Sprintf("%d min", int(d.Minutes())))
	case d < 48*time.Hour:
		return fmt.Sprintf(format, fmt.Sprintf("%d h", int(d.Hours())))
	case d < 30*24*time.Hour:
		return fmt.Sprintf(format, plural(int(d.Hours()+12)/24, "day"))
	default:
		return t.UTC().Format("2 Jan 2006")
	}
}

// visible escapes invisible and text-reordering characters, so that they cannot hide anything from a reader.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		switch {
		case !hides(r):
			shown.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&shown, `\U%08x`, r)
		default:
			fmt.Fprintf(&shown, `\u%04x`, r)
		}
	}
	return shown.String()
}

// hides reports whether a character is invisible. It excepts the variation selector that ordinary emoji use.
func hides(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return r != '\ufe0f' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// uncoloured removes terminal escape codes, and turns carriage returns into line breaks.
func uncoloured(output string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stringx.Uncoloured(output))
}

// indented pretty-prints JSON without changing its numbers or key order. Other text is returned unchanged.
func indented(text string) string {
	var laidOut bytes.Buffer
	if json.Indent(&laidOut, []byte(text), "", "  ") != nil {
		return text
	}
	return laidOut.String()
}

var tones = map[string]string{}

func init() {
	for tone, statuses := range map[string]string{
		"good": "done succeeded passed active healthy ok online approved accepted answered pushed added resolved ready",
		"busy": "running in_progress changed preparing",
		"wait": "in_review queued pending pending_approval paused warning quarantined " +
			"question approval review quarantine budget_warning interrupted stale open pick held",
		"bad": "failed timed_out blocked unhealthy exhausted rejected conflict " +
			"removed destructive chain_stopped budget_stop allowance_stop host_refused undelivered_branch no_runner no_credit check_failed " +
			"routine_failed cannot_fire",
	} {
		for status := range strings.FieldsSeq(statuses) {
			tones[status] = tone
		}
	}
}

func checkTone(result issue.CheckResult) string {
	if result.Status == issue.CheckPassed && len(result.ChangedScripts) > 0 {
		return "wait"
	}
	return tones[string(result.Status)]
}

// either is a conditional expression, for use inside templates.
func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

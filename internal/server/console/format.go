package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/control/issue"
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

// count groups a number's digits.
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

// clockSkew is how far ahead another server's present may be.
const clockSkew = 2 * time.Second

// relative needs no time zone, which the server does not know of its reader.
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

// visible spells out the characters that would hide or reorder text, so that what is read is what is there.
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

// hides leaves out the one variation selector that ordinary emoji are written with.
func hides(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return r != '\ufe0f' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

var terminalCodes = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// uncoloured drops what a program printed for a terminal's eyes only.
func uncoloured(output string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(terminalCodes.ReplaceAllString(output, ""))
}

// indented lays JSON out with every digit and key as it was. Other text is left alone.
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
		"good": "done succeeded passed active healthy ok online approved accepted answered pushed added resolved",
		"busy": "running in_progress changed",
		"wait": "in_review queued pending pending_approval paused warning quarantined " +
			"question approval review quarantine budget_warning interrupted stale open",
		"bad": "failed timed_out blocked unhealthy exhausted rejected conflict " +
			"removed destructive chain_stopped budget_stop undelivered_branch no_runner",
	} {
		for status := range strings.FieldsSeq(statuses) {
			tones[string(status)] = tone
		}
	}
}

func checkTone(result issue.CheckResult) string {
	if result.Status == issue.CheckPassed && len(result.ChangedScripts) > 0 {
		return "wait"
	}
	return tones[string(result.Status)]
}

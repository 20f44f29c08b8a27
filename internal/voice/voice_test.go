package voice

import (
	"encoding/xml"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestANumberIsTakenAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"+12025550123": "+12025550123", " +1 (202) 555-0123 ": "+12025550123", "+1.202.555.0123": "+12025550123",
		"+44 (0)20 7946 0000": "+442079460000", "0044 20/7946 0000": "+442079460000", "tel:+1-202-555-0123": "+12025550123",
		"\u202a+1\u00a0202\u2011555\u20110123\u202c": "+12025550123",

		"": "", "202 555 0123": "", "+0123456789": "", "+1 202 555 0123 x7": "", "+123": "", "sip:pat@example.com": "", "+1234567890123456": "",
	} {
		if got, err := ParseNumber(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestASignatureCoversTheAddressAndTheForm(t *testing.T) {
	const address = "https://belay.example.com:8443/voice?call=a&step=1"
	form := url.Values{"Digits": {"1"}, "CallSid": {"CA1"}}
	signature, withoutPort := Sign("token", address, form), Sign("token", strings.Replace(address, ":8443", "", 1), form)
	if !Verify("token", address, form, signature) || !Verify("token", address, form, withoutPort) {
		t.Error("a right signature was refused")
	}
	for name, accepted := range map[string]bool{
		"another token": Verify("other", address, form, signature),
		"another step":  Verify("token", address+"0", form, signature),
		"another key":   Verify("token", address, url.Values{"Digits": {"2"}, "CallSid": {"CA1"}}, signature),
		"no token":      Verify("", address, form, Sign("", address, form)),
	} {
		if accepted {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestWordsStayTextAndFitTheLimit(t *testing.T) {
	const markup = `</Say><Dial>+12025550199</Dial><Say> & "more"`
	prompt := []string{markup + "\x00\x1b"}
	for i := range 20 {
		prompt = append(prompt, fmt.Sprintf("Option %d: %s", i+1, strings.Repeat("<é", 250)))
	}
	rendered := Script{Say: []string{strings.Repeat("&", 16000)}, Gather: &Gather{Prompt: append(prompt, "Press"), Action: "/a?b&c"}}.TwiML()
	var parsed response
	if err := xml.Unmarshal([]byte(rendered), &parsed); err != nil || len(rendered) > MaxTwiML || strings.Contains(rendered, "<Dial") {
		t.Fatalf("%v: %d bytes: %s", err, len(rendered), rendered)
	}
	for _, want := range []string{"</Say><Dial>", "Option 20: <é", "cut short", "Press."} {
		if !strings.Contains(parsed.Gather.Say, want) {
			t.Errorf("%q is not spoken in %s", want, parsed.Gather.Say)
		}
	}
}

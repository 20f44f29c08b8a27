package voice

import (
	"encoding/xml"
	"net/url"
	"testing"
)

func FuzzNumbersScriptsAndCallbacks(f *testing.F) {
	for _, seed := range []string{"+44 (0)20 7946-0000", "tel:0012025550123", "</Say><Dial>1</Dial>", "Digits=1&SpeechResult=one+two"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if number, err := ParseNumber(text); err == nil {
			if again, _ := ParseNumber(number); again != number {
				t.Errorf("%q is read again as %q", number, again)
			}
		}
		const address = "https://belay.invalid/call"
		twiML := Script{Say: []string{text}, Gather: &Gather{Prompt: []string{text}, Action: address}}.TwiML()
		var document struct {
			Verbs []struct{ XMLName xml.Name } `xml:",any"`
		}
		if err := xml.Unmarshal([]byte(twiML), &document); err != nil || len(twiML) > MaxTwiML || len(document.Verbs) > 3 {
			t.Errorf("got %v for %s", err, twiML)
		}
		form, _ := url.ParseQuery(text) // it keeps the fields that it could read
		signature := Sign("token", address, form)
		if !Verify("token", address, form, signature) || Verify("token", address+"2", form, signature) {
			t.Error("the signature does not tell the addresses apart")
		}
	})
}

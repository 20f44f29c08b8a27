package cli

import (
	"strconv"

	"github.com/belay/belay/internal/control/connection"
)

func voiceFlags(f *form, to *connection.Fields) {
	f.text(&to.AccountSID, "account-sid", "for phone calls: the Twilio account's SID")
	f.text(&to.FromNumber, "from", "the account's number that calls come from")
	f.text(&to.AuthTokenSecret, "auth-token-secret",
		"the key of the secret that holds the account's auth token; by default "+connection.DefaultAuthTokenSecret)
	f.number(&to.CallsPerDay, "calls-per-day", "the most calls to one person in 24 hours; by default 5")
}

// voiceDetails returns the labels and values that only a voice connection shows.
func voiceDetails(c connection.Connection) []string {
	if !c.IsVoice() {
		return nil
	}
	return []string{
		"Account", c.AccountSID, "From", c.FromNumber, "Token's secret", c.AuthTokenSecret, "Calls a day", strconv.Itoa(c.CallsPerDay),
	}
}

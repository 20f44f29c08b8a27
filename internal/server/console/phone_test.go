package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAPhoneConnectionIsAddedAndOptedInToThroughItsForms(t *testing.T) {
	s := servertest.Start(t, "")
	twilio := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"sid": "AC1"}`) }))
	t.Cleanup(twilio.Close)
	acme := s.Company("Acme")
	s.Post(acme.Path+"/secrets", M{"key": "TWILIO_AUTH_TOKEN", "value": "invented-token"}).Created()
	b := signedIn(t, s, s.Caller)
	b.open("/c/ACME/connections/new?transport=twilio")
	b.inspect("connection-new-phone")
	b.submit("Create connection", "Address", twilio.URL, "Account SID", "AC1", "Calls come from", "+12025550100")
	b.sees("Healthy", "Your number")
	connection := "/api/connections/" + acme.List("connections").Text("0.id")
	b.submit("Opt in", "Phone number", "+1 202 555 0123")
	b.sees("Change number")
	s.Get(connection + "/opt-in").Has(M{"phone": "+12025550123"})
	b.inspect("connection-phone")
	b.submit("Opt out")
	b.misses("Change number")
	s.Get(connection + "/opt-in").Has(M{"optedIn": false})
	b.press("Settings")
	b.send("Save settings", "Calls a day", "2")
	s.Get(connection).Has(M{"callsPerDay": 2, "authTokenSecret": "TWILIO_AUTH_TOKEN"})
}

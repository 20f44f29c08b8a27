package server_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

const callMyPhone = "call_my_phone"

func TestAPhoneCallTakesAnswersThatAreReadBackAndWakesTheAgent(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		twilio, pat := c.twilio(M{"instructions": "Call before noon."}), newPerson(c.Server, c.acme, "member")
		twilio.optIn(pat.Caller)
		issue := pat.Post(c.acme.Path+"/issues", M{"title": "Pack", "assigneeAgentId": c.ada.ID}).Created()
		p := c.ada.Next()
		c.mentions(c.Get("/api/runs/"+p.RunID+"/context").OK().String(), "Call before noon.")
		p.Call(callMyPhone, nil).Refused(409, "conflict")
		request := whichRope()
		payload := request["payload"].(M)
		payload["questions"] = append(payload["questions"].([]M), M{
			"id": "rack", "prompt": "</Say><Dial>1</Dial>", "selectionMode": "multi",
			"options": []M{{"id": "n", "label": "Nuts"}, {"id": "c", "label": "Cams"}, {"id": "s", "label": "Slings"}},
		}, M{"id": "more", "prompt": "More?"})
		asked := "/api/issues/ACME-1/interactions/" + p.Call("request_human_input", request).OK().Text("interaction.id")
		p.Call(callMyPhone, M{"to": "+12025550199"}).Refused(400, "invalid")
		p.CallWithID("first", callMyPhone, nil).OK().Has(M{"outcome": "asking"})
		p.CallWithID("first", callMyPhone, nil).OK().Has(M{"outcome": "asking"})
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "already_called"})
		seen := p.API.Get(twilio.path).OK().String() + p.API.Get(twilio.path+"/opt-in").Refused(403, "credential_restricted").String()
		p.Exit(0)
		c.settles(issue.JSON, "in_review", "succeeded")

		call := twilio.dialled(1).says("ACME-1", "Question 1 of 4", "Which rope?", "Option 2: Eighty")
		if call.to != "+1202"+ownNumberEnd {
			t.Errorf("%s was called", call.to)
		}
		call.press("7").says("did not get that", "Which rope?")
		call.press("1").says("You chose: Option 1: Sixty").press("2").says("Which rope?")
		call.speak("Eighty.").says("You chose: Option 2: Eighty").press("1").says("Anything else?")
		c.Restart()
		call.speak("Bring tape & <chalk>").says("You said: Bring tape & <chalk>").press("1").says("</Say><Dial>1</Dial>")
		call.press("31").says("Option 1: Nuts. Option 3: Slings").press("1")
		call.press("0").says("skip")
		c.Get(asked).Has(M{"status": "pending"})
		call.press("1").says("recorded").ended()
		c.Get(asked).Has(M{"status": "answered", "resolvedByUserId": pat.id, "result.answers": []M{
			{"questionId": "rope", "optionIds": []string{"b"}},
			{"questionId": "else", "text": "Bring tape & <chalk>"},
			{"questionId": "rack", "optionIds": []string{"n", "s"}},
			{"questionId": "more"},
		}})
		next := c.ada.Next()
		c.mentions(next.Prompt, "[x] b: Eighty", "Bring tape")
		c.acme.List("activity?action=connection.call_answered").Pluck("entityType").Are("connection")
		wantAbsent(t, "what others can read", seen+next.Prompt+receipts(c.Server, p).String()+c.acme.List("activity?limit=500").String()+
			c.Get(twilio.path+"/opt-in").OK().Has(M{"optedIn": false}).String()+c.Log.String(), ownNumberEnd, phoneToken)
	}, withPhoneCallbacks)
}

func TestOnlyARunWhoseResponsiblePersonOptedInHasThePhone(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		twilio, pat := c.twilio(nil), newPerson(c.Server, c.acme, "member")
		pat.Post(twilio.path+"/opt-in", nil).Refused(400, "invalid")
		pat.Post(twilio.path+"/opt-in", M{"phone": "555 0123"}).Refused(400, "invalid")
		pat.Post(twilio.path+"/opt-in", M{"phone": "+12025550123", "userId": "operator"}).Refused(400, "invalid")
		twilio.optIn(pat.Caller)
		p, _ := c.asking(whichRope())
		c.offered(p, callMyPhone)
		p.Call(callMyPhone, nil).Refused(403, "tool_not_advertised")

		twilio.optIn(c.Caller)
		p, _ = c.asking(whichRope())
		c.offered(p, callMyPhone, callMyPhone)
		refusedUntil := func(undo func()) {
			p.Call(callMyPhone, nil).Refused(403, "tool_not_advertised")
			undo()
		}
		c.Delete(twilio.path + "/opt-in").OK()
		refusedUntil(func() { twilio.optIn(c.Caller) })
		c.Patch(twilio.path, M{"enabled": false}).OK()
		refusedUntil(func() { c.Patch(twilio.path, M{"enabled": true}).OK() })
		grants := "/api/agents/" + c.ada.ID + "/tools"
		c.Put(grants, []M{{"effect": "exclude", "connection": "phone"}}).OK()
		refusedUntil(func() { c.Put(grants, []M{}).OK() })
		c.Tamper("UPDATE runs SET responsible_user_id = $1 WHERE id = $2", newPerson(c.Server, c.acme, "member").id, p.RunID)
		refusedUntil(func() {
			c.Tamper("UPDATE runs SET responsible_user_id = 'operator', contained = TRUE WHERE id = $1", p.RunID)
		})
		p.Call(callMyPhone, nil).Refused(403, "replay_restricted")
		twilio.dialled(0)

		c.Patch(twilio.path, M{"url": "http://127.0.0.1:1", "enabled": false}).OK()
		pat.Get(twilio.path + "/opt-in").OK().Has(M{"optedIn": false}).Lacks("phone")
	})
}

func TestAPhoneConnectionRefusesSettingsThatDoNotFit(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		twilio, owner := c.twilio(nil), newPerson(c.Server, c.acme, "owner")
		for _, field := range []string{"url", "accountSid", "authTokenSecret", "fromNumber"} {
			owner.Patch(twilio.path, M{field: "x"}).Refused(403, "forbidden")
		}
		owner.Patch(twilio.path, M{"callsPerDay": 2}).OK()
		for _, bad := range []M{
			{"availability": "always"},
			{"fromNumber": "555"},
			{"accountSid": "../x"},
			{"callsPerDay": 0},
			{"credentialPolicy": "per_user"},
			{"rules": []M{{"effect": "approval"}}},
		} {
			c.Patch(twilio.path, bad).Refused(400, "invalid")
		}
		other := "/api/connections/" + c.Post(c.acme.Path+"/connections", draftConnection("shop")).Created().ID()
		c.Patch(other, M{"callsPerDay": 2}).Refused(400, "invalid")
		c.Post(other+"/opt-in", M{"phone": "+12025550123"}).Refused(400, "invalid")
	})
}

func TestAPhoneCallOnlyAnnouncesADecisionOrWithNoPublicAddress(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		twilio := c.twilio(M{"callsPerDay": 3})
		twilio.optIn(c.Caller)
		p, _ := c.asking(confirmation(M{}))
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "announced"})
		twilio.dialled(1).says("Cut the rope?", "cannot be decided by phone").ended()
		p.Call("hire_agent", M{"name": "Bo", "reason": "To carry"}).OK()
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "announced"})
		twilio.dialled(2).says("approval", "cannot be decided by phone").ended()
		p.Exit(0)
		c.AwaitRun(p.RunID)

		c.Restart(withoutPhoneCallbacks)
		p, _ = c.asking(whichRope())
		var together sync.WaitGroup
		for i := range 4 {
			together.Go(func() { p.CallWithID(fmt.Sprint("call-", i/2), callMyPhone, nil) })
		}
		together.Wait()
		twilio.dialled(3).says("Which rope?", "Eighty", "answer in your Belay inbox").ended()

		p, _ = c.asking(whichRope())
		p.Call(callMyPhone, nil).Refused(429, "limit_reached")
		twilio.dialled(3)
		c.Tamper("UPDATE phone_calls SET created_at = created_at - 86400000")
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "announced"})
	}, withPhoneCallbacks)
}

func TestAForgedReplayedOrLatePhoneCallbackChangesNothing(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		twilio := c.twilio(nil)
		twilio.optIn(c.Caller)
		ring := func(calls int) (*phoneCall, string) {
			p, asked := c.asking(whichRope())
			p.Call(callMyPhone, nil).OK()
			return twilio.dialled(calls), asked
		}
		call, asked := ring(1)
		first := call.action
		call.post("guessed", first, "Digits", "1").Refused(401, "unauthorized")
		call.post(phoneToken, strings.TrimPrefix(first, phonePublicURL), "Digits", "1").Refused(401, "unauthorized")
		call.post(phoneToken, strings.Replace(first, "step=0", "step=1", 1), "Digits", "1").Refused(409, "conflict")
		call.post(phoneToken, strings.Replace(first, "call=", "call=X", 1), "Digits", "1").Refused(409, "conflict")
		(&phoneCall{fixture: c, sid: "CA9"}).post(phoneToken, first, "Digits", "1").Refused(409, "conflict")
		call.press("1").says("You chose")
		call.action = first
		call.press("1").says("You chose") // a repeat of the choice is no confirmation
		call.press("1").says("Anything else?")
		call.post(phoneToken, first, "Digits", "1").Refused(409, "conflict")
		call.press("0")
		c.Post(asked+"/respond", M{"answers": []M{{"questionId": "rope", "optionIds": []string{"b"}}}}).OK()
		call.press("1").says("dealt with meanwhile").ended()
		c.Get(asked).Has(M{"result.answers.0.optionIds": []string{"b"}})

		call, _ = ring(2)
		c.Tamper("UPDATE phone_calls SET expires_at = expires_at - 601000")
		call.post(phoneToken, call.action, "Digits", "1").Refused(409, "conflict")

		call, asked = ring(3)
		call.press("1").press("1").press("0")
		c.Delete(twilio.path + "/opt-in").OK()
		call.press("1").says("No answer was recorded").ended()
		c.Get(asked).Has(M{"status": "pending"})
	}, withPhoneCallbacks)
}

func TestAFailedPhoneCallGivesOneNoticeOrAWaitAndNoSecondCall(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		twilio := c.twilio(M{"callsPerDay": 2})
		twilio.optIn(c.Caller)
		notices := func(titles ...any) string {
			t.Helper()
			found := c.acme.List("inbox?kind=call_failed")
			found.Pluck("title").Are(titles...)
			return found.String()
		}
		p, asked := c.asking(whichRope())
		twilio.answerWith(http.StatusUnauthorized)
		p.CallWithID("same", callMyPhone, nil).Refused(424, "credential_rejected")
		p.CallWithID("same", callMyPhone, nil).Refused(424, "credential_rejected")
		c.mentions(notices("A call through phone has no valid auth token"), "TWILIO_AUTH_TOKEN")
		c.Post(twilio.path+"/refresh", nil).OK().Has(M{"health": "unhealthy"})
		twilio.answerWith(0)
		c.Post(twilio.path+"/refresh", nil).OK().Has(M{"health": "healthy"})
		notices()

		twilio.answerWith(http.StatusTooManyRequests)
		c.mentions(p.Call(callMyPhone, nil).Refused(429, "limit_reached").Text("error"), "10m")
		p.Call(callMyPhone, nil).Refused(429, "limit_reached")
		twilio.dialled(3)
		notices()
		c.Tamper("UPDATE phone_calls SET retry_at = 1")

		twilio.answerWith(dropAnswer)
		p.CallWithID("lost", callMyPhone, nil).OK().Has(M{"outcome": "unknown"})
		twilio.answerWith(0)
		p.CallWithID("lost", callMyPhone, nil).OK().Has(M{"outcome": "unknown"})
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "already_called"})
		const lost = "A call through phone may not have been placed"
		notices(lost)
		twilio.dialled(4).press("2").press("1").press("0").press("1").ended()
		c.Get(asked).Has(M{"status": "answered"})

		p, _ = c.asking(whichRope())
		twilio.answerWith(http.StatusBadRequest)
		refusal := p.Call(callMyPhone, nil).Refused(424, "connection_protocol_error").String()
		twilio.answerWith(http.StatusBadGateway)
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "unknown"})
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "already_called"})
		twilio.dialled(6)
		c.mentions(refusal, "21215")
		wantAbsent(t, "a failure", refusal+notices(lost, "A call through phone was not placed"), ownNumberEnd)
		c.Delete(twilio.path).OK()
		notices()
	}, withPhoneCallbacks)
}

func TestAPhoneCallIsPlacedWithTheTwilioEmulator(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		address := testenv.Twilio(t)
		secret := c.Post(c.acme.Path+"/secrets", M{"key": "TWILIO_AUTH_TOKEN", "value": "revoked"}).Created()
		path := "/api/connections/" + c.Post(c.acme.Path+"/connections", M{
			"name": "phone", "transport": "twilio", "url": address, "accountSid": testenv.TwilioAccountSID, "fromNumber": "+12025550100",
		}).Created().Has(M{"health": "unhealthy"}).ID()
		c.Post(path+"/opt-in", M{"phone": "+12025550123"}).OK()
		p, _ := c.asking(whichRope())
		p.Call(callMyPhone, nil).Refused(424, "credential_rejected")
		c.Patch("/api/secrets/"+secret.ID(), M{"value": testenv.TwilioAuthToken}).OK()
		c.mentions(p.Call(callMyPhone, nil).Want(424).Text("error"), "21210") // the account does not own the number
		c.Patch(path, M{"fromNumber": testenv.TwilioNumber}).OK().Has(M{"health": "healthy"})
		p.Call(callMyPhone, nil).OK().Has(M{"outcome": "asking"})
		c.acme.List("inbox?kind=call_failed").Are()

		login := base64.StdEncoding.EncodeToString([]byte(testenv.TwilioAccountSID + ":" + testenv.TwilioAuthToken))
		calls := servertest.NewCaller(t, address, "").With("Authorization", "Basic "+login).
			Get("/2010-04-01/Accounts/" + testenv.TwilioAccountSID + "/Calls.json").OK().At("calls")
		calls.Pluck("to").Are("+12025550123")
		calls.Pluck("from").Are(testenv.TwilioNumber)
	}, withPhoneCallbacks)
}

func TestAPhoneConnectionIsExportedAndAppliedWithoutAnyonesNumber(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		twilio := c.twilio(M{"callsPerDay": 2})
		twilio.optIn(c.Caller)
		exported := c.acme.List("export")
		wantPhrases(t, exported.String(), "transport: twilio", "accountSid: AC1", "callsPerDay: 2")
		wantAbsent(t, "the export", exported.String(), ownNumberEnd, phoneToken)
		request := M{"files": exported.At("files").Value}
		c.Patch(twilio.path, M{"callsPerDay": 9}).OK()
		c.Post("/api/apply", request).OK()
		c.Get(twilio.path).Has(M{"callsPerDay": 2})
		c.Get(twilio.path + "/opt-in").Has(M{"optedIn": true})

		c.Delete(twilio.path).OK()
		c.Post("/api/apply", request).OK()
		c.acme.List("connections").At("0").Has(M{"health": "healthy", "callsPerDay": 2, "fromNumber": "+1 202 555 0100"})
		c.acme.List("export").At("files").Is(exported.At("files").Value)
	})
}

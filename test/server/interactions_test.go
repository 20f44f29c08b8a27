package server_test

import (
	"testing"
)

const askOperation = "POST /api/issues/{id}/interactions"

func whichRope() M {
	return M{"kind": "ask_user_questions", "idempotencyKey": "rope", "continuationPolicy": "wake_assignee", "payload": M{
		"version": 1, "title": "Gear", "questions": []M{
			{"id": "rope", "prompt": "Which rope?", "selectionMode": "single", "required": true, "options": []M{
				{"id": "a", "label": "Sixty"}, {"id": "b", "label": "Eighty"},
			}},
			{"id": "else", "prompt": "Anything else?"},
		},
	}}
}

func TestAQuestionOverAnUnseenCommentIsRefusedAndTheNextRunsIsAnswered(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		const list = "/api/issues/ACME-1/interactions"
		issue, first := c.ada.Start("Pack", nil)
		comment := c.Post("/api/issues/ACME-1/comments", M{"body": "Travel light."}).Created()
		stale := M{"reason": "newer_comment_not_delivered", "commentIds": []string{comment.ID()}}
		first.API.Post(list, whichRope()).Want(409).Has(M{"details": stale})
		first.Call("request_human_input", whichRope()).Want(409).Has(M{"details": stale})
		callAPI(first, askOperation, "ACME-1", whichRope()).OK().Has(M{"ok": false, "status": 409, "data.details": stale})
		c.Get(list).OK().Are()
		receipts(c.Server, first).Are()
		first.Exit(0)

		second := c.ada.Next()
		asked := second.API.Post(list, whichRope()).Created().
			Has(M{"status": "pending", "sourceRunId": second.RunID, "createdByAgentId": c.ada.ID})
		second.Exit(0)
		c.settles(issue, "in_review", "succeeded", "succeeded")
		c.acme.List("interactions").Pluck("id").Are(asked.ID())

		respond := list + "/" + asked.ID() + "/respond"
		for _, bad := range [][]M{
			{},
			{{"questionId": "rope"}},
			{{"questionId": "rope", "optionIds": []string{"c"}}},
			{{"questionId": "rope", "optionIds": []string{"a", "b"}}},
			{{"questionId": "rope", "text": "x"}, {"questionId": "rope", "text": "y"}},
			{{"questionId": "rope", "text": "x"}, {"questionId": "other", "text": "y"}},
		} {
			c.Post(respond, M{"answers": bad}).Refused(400, "invalid")
		}
		c.Post(list+"/"+asked.ID()+"/accept", nil).Refused(400, "invalid")
		answers := M{"answers": []M{{"questionId": "rope", "optionIds": []string{"b"}}, {"questionId": "else", "text": "Bring tape"}}}
		c.Post(respond, answers).OK().Has(M{"status": "answered", "result": answers, "resolvedByUserId": "operator"})
		c.Post(respond, answers).Refused(409, "conflict")

		third := c.ada.Next()
		c.mentions(third.Prompt, "[ ] a: Sixty", "[x] b: Eighty", "Bring tape")
		third.Call("request_human_input", whichRope()).OK().Has(M{"interaction.id": asked.ID(), "interaction.status": "answered"})
		reworded := whichRope()
		reworded["payload"].(M)["title"] = "Other"
		third.Call("request_human_input", reworded).Refused(409, "call_id_reused")
		third.Exit(0)
		c.settles(issue, "done", "succeeded", "succeeded", "succeeded").Pluck("wakeReason").Are("assigned", "comment", "answer")
	})
}

func confirmation(more M) M {
	more["kind"], more["payload"] = "request_confirmation", M{"title": "Cut the rope?"}
	return more
}

func TestAnAnswerDuringTheRunIsNeverLost(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		for _, seen := range []bool{false, true} {
			issue, p := c.ada.Start("Decide", M{"workMode": "ask"})
			asked := p.Call("request_human_input", confirmation(M{})).OK().Text("interaction.id")
			c.Post("/api/issues/"+issue.ID()+"/interactions/"+asked+"/reject", M{"reason": "Never"}).OK().Has(M{"status": "rejected"})
			if seen {
				p.Call("get_task_history", nil).OK().Has(M{"interactions.0.result.reason": "Never"})
				p.Exit(0)
				c.settles(issue, "done", "succeeded")
				continue
			}
			p.Exit(0)
			next := c.ada.Next()
			c.mentions(next.Prompt, "rejected", "Cut the rope?", "Reason: Never")
			next.Exit(0)
			c.settles(issue, "done", "succeeded", "succeeded")
		}
	})
}

func TestAQuestionEndsWithoutAWakeWhenItSaysSoOrIsOvertaken(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		const list = "/api/issues/ACME-1/interactions"
		issue, p := c.ada.Start("Decide", nil)
		quiet := p.API.Post(list, confirmation(M{"continuationPolicy": "none"})).Created()
		p.API.Post(list, whichRope()).Created()
		p.Exit(0)
		c.settles(issue, "in_review", "succeeded")
		c.Post(list+"/"+quiet.ID()+"/accept", nil).OK()
		c.settles(issue, "in_review", "succeeded")

		c.comment(issue, "Take the long one.", "resume")
		p = c.ada.Next()
		p.API.Post(list, confirmation(M{})).Created()
		c.Patch("/api/issues/ACME-1", M{"status": "cancelled"}).OK()
		c.Get(list).OK().Pluck("status").Are("accepted", "cancelled", "cancelled")
		c.Post(list, confirmation(M{})).Refused(409, "conflict")
	})
}

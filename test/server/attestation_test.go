package server_test

import (
	"encoding/base64"
	"testing"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAnAttestationTiesACommitToWhatMadeIt(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		repository := servertest.NewRepository(t)
		c.teach(skillFolder(t, "knots", "Tie knots"))
		_, p := c.ada.Start("Work", M{"projectId": c.acme.Project("Site", M{"repository": repository.Dir, "check": "echo fine"}).ID()})
		onRun := "/api/runs/" + p.RunID
		p.Must("echo work >file")
		p.Call("report_progress", M{"body": "Nearly."}).OK()
		c.mentions(c.Get(onRun+"/attestation").Refused(409, "conflict").Text("error"), "still running")
		c.finish(p)

		reply := c.Get(onRun + "/attestation").OK()
		c.Get(onRun + "/attestation").OK().Is(reply.Value)
		key, err := attest.ParsePublicKey([]byte(c.Get("/api/signing-key").OK().Text("publicKey")))
		c.must(err)
		envelope, err := attest.ParseEnvelope(reply.Body)
		c.must(err)
		_, err = key.OpenAttestation(t.Context(), envelope)
		c.must(err)

		digestOf := func(value any) string {
			digest, err := manifest.DigestOf(value)
			c.must(err)
			return digest
		}
		listed, run := receiptsWithoutResults(c, onRun), c.Get(onRun).OK()
		payload, err := base64.StdEncoding.DecodeString(envelope.Payload)
		c.must(err)
		predicate := servertest.Parse(t, string(payload)).Has(M{
			"subject": []M{{"name": "belay/ACME-1", "digest": M{"gitCommit": repository.Git("rev-parse", "belay/ACME-1")}}},
		}).At("predicate")
		predicate.Has(M{
			"promptDigest": manifest.Digest([]byte(p.Prompt)), "run.id": p.RunID, "run.issue": "ACME-1",
			"run.status": "succeeded", "baseCommit": repository.Git("rev-parse", "main"),
			"provider": M{"name": "command", "version": run.Text("providerVersion"), "model": ""}, "sandbox": run.At("sandbox").Value,
			"check":    M{"command": "echo fine", "passed": true, "outputDigest": manifest.Digest([]byte(run.Text("check.output")))},
			"receipts": M{"count": 1, "digest": digestOf(listed)}, "context.parts.skills.0.bundle": c.contextOf(p).Text("skills.0.bundle.digest"),
		})
		predicate.At("context.digest").Is(digestOf(predicate.At("context.parts").Value))
		predicate.At("context.digest").Is(repository.Git("log", "-1", "--format=%(trailers:key=Belay-Context,valueonly)", "belay/ACME-1"))

		c.tamper(`UPDATE run_contexts SET context = replace(context, '"knots"', '"other"')`)
		c.mentions(c.Get(onRun+"/attestation").Refused(409, "conflict").Text("error"), "nothing was signed")
	})
}

func receiptsWithoutResults(c climb, onRun string) any {
	listed := c.Get(onRun + "/receipts").OK()
	for _, receipt := range listed.Items() {
		delete(receipt.Value.(M), "result")
	}
	return listed.Value
}

func TestARunWithNoCommitHasNoAttestation(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		project := c.acme.Project("Site", M{"repository": servertest.NewRepository(t).Dir})
		for why, fields := range map[string]M{"no repository": nil, "changed nothing": {"projectId": project.ID()}} {
			_, p := c.ada.Start("Work", fields)
			c.finish(p)
			c.mentions(c.Get("/api/runs/"+p.RunID+"/attestation").Refused(409, "conflict").Text("error"), why)
		}
	})
}

package runner_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/wire"
)

const registryToken = "invented-registry-token"

// withPrivateRegistry commits an .npmrc that takes a token from the user's environment, and a setup that needs it once in
// each checkout.
func (f *fixture) withPrivateRegistry() (start func(script string) wire.Start) {
	f.Setenv("ROPE_TOKEN", registryToken)
	f.shell(`cd repo; echo '//rope.test/:_authToken=${ROPE_TOKEN}' >.npmrc; echo installed >.gitignore
		echo 'test -e installed || { test -n "$ROPE_TOKEN" && echo "for $ROPE_TOKEN" >installed; } ||
			{ echo npm error code E401; exit 1; }' >setup.sh
		git add .; git commit -qm private`)
	return func(script string) wire.Start {
		start := f.start(script)
		start.Project.Setup, start.Project.Check = "sh setup.sh", "cat installed"
		return start
	}
}

func TestACheckThatNeedsATokenIsSetUpFromTheBaseCommitFirst(t *testing.T) {
	f := newFixture(t)
	start := f.withPrivateRegistry()
	got := f.run(start(`cat installed; echo "[$ROPE_TOKEN]"; echo 'echo "length ${#ROPE_TOKEN}"' >>setup.sh`), wire.Succeeded, "")
	f.equal(got.output("stdout"), "for [masked]\n[]\n")
	f.equal(got.result().Check.Output, "for [masked]\n")
	f.equal(got.output("setup"), "npm error code E401\nlength 0\n")

	f.run(start("rm installed"), wire.Succeeded, "")
	reason := f.run(start(""), wire.Failed, "--share-registry-tokens").result().Reason
	f.equal(strings.Contains(reason, "correct the project's setup"), false)

	shared := start(`echo "length ${#ROPE_TOKEN}"; echo "$ROPE_TOKEN" >leak`)
	shared.Project.ShareRegistryTokens = true
	got = f.run(shared, wire.Succeeded, "")
	f.equal(got.output("stdout"), "length 23\n")
	f.equal(got.result().Delivery, wire.DeliveryPending)
}

func TestASetupOnAnotherAgentsBranchGetsNoToken(t *testing.T) {
	f := newFixture(t)
	start := f.withPrivateRegistry()
	f.run(start(`echo 'echo "length ${#ROPE_TOKEN}"' >setup.sh`), wire.Succeeded, "")
	second := start("")
	second.Issue = wire.Issue{ID: "issue-2", Identifier: "ACME-2", BaseRef: "belay/ACME-1"}
	second.Project.Check = ""
	f.equal(f.run(second, wire.Succeeded, "").output("setup"), "length 0\n")
}

func TestASetupKeepsItsTokenUntilAnAgentHasStarted(t *testing.T) {
	f := newFixture(t)
	start := f.withPrivateRegistry()
	for _, step := range []struct {
		then, want string
		ending     wire.Ending
	}{{"false", "23\n", wire.Failed}, {"true", "23\n", wire.Succeeded}, {"true", "0\n", wire.Succeeded}} {
		next := start("")
		next.Project.Setup, next.Project.Check = "echo ${#ROPE_TOKEN}; "+step.then, ""
		f.equal(f.run(next, step.ending, "").output("setup"), step.want)
	}
}

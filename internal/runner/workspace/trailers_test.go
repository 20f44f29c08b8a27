package workspace_test

import (
	"testing"

	"github.com/belay/belay/internal/wire"
)

func TestEveryCommitThatBelayMakesHasTheTrailers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// With merge.log, git adds a paragraph of its own to a merge's message.
	f.run("git config merge.log true; echo 1 >first")
	f.run("echo 2 >on; git add .; git commit -qm 'The agent'\\''s own'")
	w := f.open()
	f.in(w.Dir, "echo 5 >mine")
	f.addToBranch("echo 6 >theirs")
	f.finish(w, wire.DeliveryConflict, "")
	f.in(f.repo, "git switch -q -c belay/ACME-2; echo 7 >blocker; git add .; git commit -qm blocker; git switch -q main")
	f.spec.Issue.Blockers = []wire.Related{{Identifier: "ACME-2", Branch: "belay/ACME-2"}}
	f.run("true")

	const trailers = "|Pat|Co-authored-by: Ada <agent@belay.invalid>,Belay-Run: run-1,Belay-Context: digest-1"
	f.want("git log --committer=Ada --format='%s|%an|%(trailers:separator=%x2C)' belay/ACME-1 | LC_ALL=C sort -u",
		"ACME-1: Do the thing"+trailers+
			"\nMerge belay/ACME-2 into belay/ACME-1"+trailers+
			"\nMerge the commits added to belay/ACME-1"+trailers+
			"\nThe agent's own"+trailers)
}

func TestACommitThatGetsTrailersLosesTheSignatureThatNoLongerFits(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(`printf '#!/bin/sh\ncat >/dev/null\nprintf "\\n[GNUPG:] SIG_CREATED \\n" >&2\necho BEGIN; echo; echo END\n' >.git/sign
		chmod +x .git/sign; echo 1 >first; git add .; git -c gpg.program="$PWD/.git/sign" commit -S -qm Signed
		git cat-file commit HEAD | grep -q '^gpgsig BEGIN'`)
	f.want(`git cat-file commit belay/ACME-1 | cut -d' ' -f1 | xargs`,
		"tree parent author committer Signed Co-authored-by: Belay-Run: Belay-Context:")
}

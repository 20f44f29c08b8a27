//go:build integration

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

func TestAMissingPartOfTheSandboxIsNamedAndCanBeRefused(t *testing.T) {
	t.Parallel()
	testenv.Namespaces(t)
	u := newUser(t, "")
	u.belay("doctor").want(0, "level namespaces", "BELAY_MEMORY_LIMIT")
	u.env = append(u.env, "BELAY_LANDLOCK_ABI=4", "BELAY_NAMESPACES=false")
	const gaps = "file modes, shared memory, other hosts on the allowed ports, Unix sockets, signals"
	u.belay("doctor").want(0, "level landlock: this machine does not confine "+gaps,
		`profile belay "`+binary+`" flags=(unconfined) {`, "userns,")
	u.belay("doctor", "--require-sandbox").want(1, "found a problem with: sandbox")
	u.belay("serve", "--require-sandbox", "--addr", "127.0.0.1:0").wantOneLine(1, "cannot confine "+gaps)
	u.belay("do", "Work", "--require-sandbox", "--", "sh", "-c", ":").wantOneLine(1, "cannot confine "+gaps)
	u.belay("do", "Work", "--", "sh", "-c", `! cat "$0"`, u.path("home", ".belay", "operator.token")).
		want(0, "level landlock, not enforced for "+gaps)
	u.belay("run", "show", "TASK-1").want(0, "level landlock, not enforced for "+gaps, " ms, workspace ")
	equal(t, "the run's sandbox", *decode[[]run.Run](u.belay("run", "list", "--json"))[0].Sandbox,
		wire.Sandbox{Level: wire.LevelLandlock, Files: true, Ports: true, Limits: wire.LimitsByWatchdog})
}

func TestDoctorSaysWhatIsWrongAndHowToMendIt(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("doctor").want(0, "git version", "no coding agent is on PATH", "will be made on first use", "GiB free")
	u.write(u.path("tools", "bin", "codex"), "#!/bin/sh\n")
	u.belay("doctor").want(0, "Set OPENAI_API_KEY, or run `belay login codex`")
	u.write(u.home().Path("belay.db"), "not a database, but long enough to have been one")
	must(t, os.Remove(u.path("tools", "bin", "git")))
	u.belay("doctor").want(1, "found a problem with: git, database", "Install git")
	u.wantNoServer()
}

func TestDoctorChecksTheMasterKeyAndTheServer(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, databaseURL string) {
		u := newUser(t, databaseURL)
		with := func(variable string) *user {
			changed := *u
			changed.env = append(slices.Clone(u.env), variable)
			return &changed
		}
		u.belay("doctor").want(0, "master.key will be made", "none is running")
		with("BELAY_MASTER_KEY=short").belay("doctor").want(1, "with: keys", "openssl rand")
		u.belayWithInput("value", "secret", "add", "DEPLOY_KEY").want(0)
		u.belay("checkpoint", "add").want(0)
		u.belay("doctor").want(0, "opens every stored secret (1)", "takes the token")
		with("BELAY_TOKEN=unknown").belay("doctor").want(1, "with: server", "belay token add")
		with("BELAY_MASTER_KEY="+strings.Repeat("k", 32)).belay("doctor").want(1, "does not open DEPLOY_KEY, the signing key", "Restore")
		must(t, os.Remove(u.home().Path("master.key")))
		u.belay("doctor").want(1, "master.key is missing")
	})
}

func TestDoctorNoticesAProviderThatDoesNotRun(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write(u.path("tools", "bin", "codex"), "#!/usr/bin/env node\n")
	u.belay("doctor").want(0, "codex does not run", "node", "Install it again with `npm")
}

func TestDoctorNoticesABucketThatIsNotThere(t *testing.T) {
	t.Parallel()
	u, bucket := newUser(t, ""), testenv.NewBucket(t)
	u.env = append(u.env, "BELAY_BLOB_URL="+strings.Replace(bucket.URL(bucket.Endpoint, ""), "@belay", "@absent", 1))
	u.belay("doctor").want(1, "with: bucket", "there is no bucket absent")
}

func TestDoctorAndServeRefuseBlobsThatAreNotTheDatabases(t *testing.T) {
	t.Parallel()
	database, key := testenv.Postgres(t), "BELAY_MASTER_KEY="+strings.Repeat("k", 32)
	first, second := newUser(t, database), newUser(t, database)
	first.env, second.env = append(first.env, key), append(second.env, key)
	first.start("serve", "--addr", "127.0.0.1:0").await("Belay is serving at ")
	first.belay("doctor").want(0, "PostgreSQL answers")
	second.belay("doctor").want(1, "with: blobs", "BELAY_BLOB_URL")
	second.belay("serve", "--addr", "127.0.0.1:0").wantOneLine(2, "not the blob store", "the same BELAY_BLOB_URL")
	second.belay("doctor").want(1, "with: blobs")
}

# .ci/run installs the outside programs and runs `make check`, in which a missing one is a failure.

SQLC_CONFIG := internal/store/sqlc.yaml
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BENCH := .
TEMPL := .tools/bin/templ generate -log-level warn -path internal/server/console

# A throwaway PostgreSQL, unless the caller has named a server.
WITH_POSTGRES := $(if $(BELAY_TEST_DATABASE_URL),,.ci/with-postgres)
# Never from the cache, which does not know what the built binary and the outside programs are made of.
TEST_ALL := go test -tags integration -count=1 -timeout 60m

.PHONY: check build vet lint workflows generated tidy test test-all test-race test-programs installed generate prices dist agents bench
# Targets share the installs in .tools, so only the groups of test-race, in a make of their own, may run side by side.
ifeq ($(MAKELEVEL),0)
.NOTPARALLEL:
endif

check: build vet lint workflows generated tidy test-race installed

# With the flags of dist, so that the two share the build cache.
build:
	CGO_ENABLED=0 go build -trimpath ./...

vet:
	go vet -tags integration ./...
	GOOS=darwin go vet -tags integration ./...

lint:
	@.ci/install golangci-lint
	.tools/bin/golangci-lint run

workflows:
	@.ci/install actionlint
	.tools/bin/actionlint

generated:
	@.ci/install sqlc templ
	.tools/bin/sqlc diff -f $(SQLC_CONFIG) || { echo "run: make generate"; exit 1; }
	$(TEMPL) -check || { echo "run: make generate"; exit 1; }

tidy:
	go mod tidy -diff

# The quick tier, which needs only Go and git.
test:
	go test ./...

# Both tiers: also PostgreSQL, the real agents, the browser and the short fault campaign.
test-all: test-programs
	$(WITH_POSTGRES) $(TEST_ALL) ./...

test-programs:
	@.ci/install agents chromium curl forge-mocks git-crypt git-lfs gitea minio node pgbouncer pip pnpm postgres uv
	@.ci/install-conformance

# SQLite is C turned into Go, in which the race detector has nothing of Belay's to find and costs most of the time.
# Its atomics must still be calls: the linker may give its copy of a generic such as sync.Map to everyone.
RACE := -race -gcflags='modernc.org/...=-race=false -d=checkptr=0,ssa/intrinsics/off' -exec $(CURDIR)/.ci/in-batches
# The detector slows these tests and has nothing to find in them: they drive the built binary, git or a browser, or use one goroutine.
# Any other package, and so a new one, gets it.
NO_RACE := ./test/e2e ./test/faults ./test/bench $(addprefix ./internal/,attest cli route runner/workspace server/console source)
# These run a test twice: on SQLite or GitHub's stand-in, with the detector, and on PostgreSQL or Gitea, without.
TWO_TURNS := ./test/server ./test/forge
SECOND_TURN := '/^(postgres|gitea)$$'
RACE_PACKAGES = $(filter-out $(shell go list -tags integration $(NO_RACE) $(TWO_TURNS)),$(shell go list -tags integration ./...))

# The tests of test-all, with the race detector where it can find something.
# Two groups run at a time, so that one has the cores while the other waits. Each has a PostgreSQL of its own.
# Within a group, one package runs at a time. More would only make each test slower, until it meets one of Belay's own timeouts.
TEST_GROUP := $(TEST_ALL) -p 1
TEST_GROUPS := group-packages group-server-sqlite group-no-race group-server-postgres
.PHONY: $(TEST_GROUPS)
test-race: export GORACE := atexit_sleep_ms=0
test-race: test-programs
	@$(MAKE) --no-print-directory --keep-going --jobs=2 $(TEST_GROUPS)

group-packages:
	@$(WITH_POSTGRES) $(TEST_GROUP) $(RACE) $(RACE_PACKAGES)

group-server-sqlite:
	$(WITH_POSTGRES) $(TEST_GROUP) $(RACE) -skip $(SECOND_TURN) $(TWO_TURNS)

group-server-postgres:
	$(WITH_POSTGRES) $(TEST_GROUP) -run $(SECOND_TURN) $(TWO_TURNS)

group-no-race:
	$(WITH_POSTGRES) $(TEST_GROUP) $(NO_RACE)

# The main job, from an archive and from a clone of HEAD.
installed:
	.ci/installed

dist:
	.ci/dist $(PLATFORMS)

generate:
	@.ci/install sqlc templ
	.tools/bin/sqlc generate -f $(SQLC_CONFIG)
	$(TEMPL)
	go run ./cmd/belay apply --schema >docs/belay.schema.json
	go test ./internal/cli ./internal/server/api ./internal/control/authority -run 'TestTheReferences|TestTheReleased' -update

# The shipped price table. It needs npm and the network, so no check runs it.
PRICES_VERSION := 0.1.13
prices:
	go run ./internal/control/spend/shipped/generate $(PRICES_VERSION) internal/control/spend/shipped/prices.json

# The highlighter's lexers, from the version of chroma in go.mod.
.PHONY: lexers
lexers:
	go run ./internal/highlight/generate internal/highlight/lexers.zip

# The real agent programs that tests run against a scripted model.
agents:
	.ci/install agents

# The long fault campaign: the figures are for each of its two topologies. SEED=N repeats one.
.PHONY: soak
soak:
	@.ci/install agents gitea minio postgres
	CI=true go test -tags integration ./test/faults -v -count=1 -timeout 180m -args -seed=$(or $(SEED),0) -faults=1000 -issues=200 -clocks

bench:
	.ci/with-postgres --durable go test -tags integration -p 1 -timeout 0 -run '^$$' -bench '$(BENCH)' ./...

# Each fuzz target in turn, with coverage guidance. FUZZ=REGEXP selects some of them.
FUZZTIME := 5m
.PHONY: fuzz
fuzz:
	FUZZTIME='$(FUZZTIME)' FUZZ='$(FUZZ)' .ci/fuzz

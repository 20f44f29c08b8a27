# .ci/run installs the outside programs, starts PostgreSQL and runs `make check`.

SQLC_CONFIG := internal/store/sqlc.yaml
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BENCH := .
TEMPL := .tools/bin/templ generate -log-level warn -path internal/server/console

.PHONY: check format build vet lint generated tidy test installed generate dist agents bench
.NOTPARALLEL:

check: format build vet lint generated tidy test installed

format:
	@unformatted=$$(gofmt -l cmd internal test) || exit; \
	test -z "$$unformatted" || { echo "run gofmt -w on:"; echo "$$unformatted"; exit 1; }

# With the flags of dist, so that the two share the build cache.
build:
	CGO_ENABLED=0 go build -trimpath ./...

vet:
	go vet ./...
	GOOS=darwin go vet ./...

lint:
	@.ci/install golangci-lint
	.tools/bin/golangci-lint run

generated:
	@.ci/install sqlc templ
	.tools/bin/sqlc diff -f $(SQLC_CONFIG) || { echo "run: make generate"; exit 1; }
	$(TEMPL) -check || { echo "run: make generate"; exit 1; }

tidy:
	go mod tidy -diff

# SQLite is C turned into Go, in which the race detector has nothing of Belay's to find and costs most of the time.
# Its atomics must still be calls: the linker may give its copy of a generic such as sync.Map to everyone.
test:
	go test -race -gcflags='modernc.org/...=-race=false -d=checkptr=0,ssa/intrinsics/off' -timeout 60m ./...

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

# The real agent programs that tests run against a scripted model.
agents:
	.ci/install agents

# The long fault campaign: the figures are for each of its two topologies. SEED=N repeats one.
.PHONY: soak
soak:
	@.ci/install minio postgres
	CI=true go test ./test/faults -v -count=1 -timeout 60m -args -seed=$(or $(SEED),0) -faults=500 -issues=200

bench:
	.ci/with-postgres --durable go test -p 1 -timeout 0 -run '^$$' -bench '$(BENCH)' ./...

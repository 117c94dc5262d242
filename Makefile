# Everything here needs only Go and make, unless it says otherwise. Tools are pinned in tools/, and built into bin/.

BIN := $(CURDIR)/bin

# As the binary is built, so that tests and linters use the packages that it has compiled.
export CGO_ENABLED = 0

# A folder with builds of the pinned buf and golangci-lint, which saves compiling them.
LINTERS ?= $(BIN)

# For go test, such as: make test TESTFLAGS='-race -run Identity'
TESTFLAGS ?=

.PHONY: build run dist wheel images up down test test-all race test-docker test-install test-lab test-python test-vm test-yarn faults soak fuzz bench screenshots
.PHONY: lint lint-scripts format generate breaking baseline clean
.PHONY: $(BIN)/buf $(BIN)/golangci-lint bin/apidiff bin/nfpm bin/nats bin/nats-server # go build knows when these are up to date

build:
	go build -o bin/weft ./services/weft

# Counts words on a temporary cluster, and prints the result and the application's history.
run: build
	docs/examples/wordcount/run.sh "$(BIN)/weft"

# Archives, Debian packages and checksums, in dist/. See docs/admin/install.md.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DISTFLAGS ?= -trimpath
dist: bin/nfpm
	PLATFORMS='$(PLATFORMS)' tools/dist.sh $(DISTFLAGS)

# The Python package, in dist/. Needs Python 3.10 or later, with pip.
PYTHON ?= python3
wheel:
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist ./shared/python

# Tests from end to end spend much of their time waiting, so more run at once than a small machine has cores:
# PARALLEL in each of PACKAGES packages.
PARALLEL ?= 3
PACKAGES ?= 3

# It skips the tests that are slow by their nature. `make test SHORT=` runs them too.
SHORT ?= -short

# No result is cached, since Go cannot see what the tests build and run. The longest packages start first.
test: bin/nats bin/nats-server
	go test -count=1 -timeout 20m -p $(PACKAGES) -parallel $(PARALLEL) $(SHORT) $(TESTFLAGS) ./tests/recovery ./services/scheduler/sim ./tests/... ./...

# Every suite in full, one at a time. It needs all that they do, most of which `.ci/run all` installs.
test-all:
	$(MAKE) test SHORT=
	$(MAKE) -j1 race faults test-yarn test-lab test-python test-docker test-install test-vm

# The tests of packages that start goroutines, and those from end to end that have the most going on at once. Needs a C compiler.
SEQUENTIAL = scheduler/sim|scheduler/internal/engine|/(yamlfile|queuefile|queueimport|check|archive)
race: bin/nats bin/nats-server
	CGO_ENABLED=1 go test -count=1 -race $$(go list ./... | grep -vE '$(SEQUENTIAL)') $(TESTFLAGS)
	CGO_ENABLED=1 go test -count=1 -race -parallel $(PARALLEL) $(addprefix ./tests/,api history nodes masters recovery scheduling storage) -run 'Survive|LosesNothingIn|Standbys|HistoryIsListed|HTTPAPI|ResultsCome|Drain' $(TESTFLAGS)

# `TESTFLAGS=-short` makes a short run of race, faults and test-yarn, and `TESTFLAGS=-test.short` of test-docker.

# Breaks a cluster of three NATS servers under load, and checks every guarantee. To repeat a schedule: TESTFLAGS='-seed N'
faults:
	go test ./tests/faults -count=1 -v -timeout 20m -length 2m $(TESTFLAGS)

soak:
	go test ./tests/faults -count=1 -v -timeout 1h -length 30m -run NothingIsLost $(TESTFLAGS)

# Runs each fuzz test for FUZZTIME. Their seeds, and what they have found, run in `make test`.
FUZZTIME ?= 20s
fuzz:
	@set -e; grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' internal services shared | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(TESTFLAGS); \
	done

# Every figure of docs/reference/performance.md. Needs root, Chromium and Python.
# YARN needs what test-yarn does. The traces, Slurm and Nomad are in $WEFT_SHARED, and one replay needs GNU time.
BENCH = go test -run '^$$' -timeout 1h
STUDY = docs/examples/locality
REPLAY = bin/weft sim $(STUDY)/cluster.yaml --trace "$(WEFT_SHARED)/data/traces"
bench: build
	bin/weft bench
	bin/weft bench life --nodes 1000 --rate 4000
	bin/weft bench heartbeats
	$(BENCH) ./tests/bench -bench 'OneTask|Command' -benchtime 21x
	$(PYTHON) -m venv bin/peers && bin/peers/bin/pip install --quiet hyperqueue==0.27.0
	WEFT_HYPERQUEUE="$(BIN)/peers/bin/python" $(BENCH) ./tests/bench -bench 'Tasks|Dev|BenchmarkApplications|BesideMany' -benchtime 3x
	bin/peers/bin/pip install --quiet distributed==2026.11.0 ./shared/python
	bin/peers/bin/python shared/python/bench/executor.py bin/weft
	$(BENCH) ./tests/bench -bench 'RoundTrip|StreamForward' -benchtime 3x
	$(BENCH) ./tests/bench -bench StreamEcho -benchtime 2000x
	$(BENCH) ./tests/bench -bench 'TenGiB|Backup|LevelAfter|Chain|AfterEach' -benchtime 1x
	$(BENCH) ./tests/bench -bench SlurmReports -benchtime 15x
	$(BENCH) ./tests/faults -bench Failover -benchtime 5x
	$(BENCH) ./tests/browser -bench Pages -benchtime 5x
	$(BENCH) ./services/scheduler/load -bench BackfillRound -benchtime 300x
	$(BENCH) ./services/internal/model/state -bench MillionContainers -benchtime 1x
	$(BENCH) ./services/historywriter/internal/index -v -bench MillionInHistory -benchtime 5x
	go test -count=1 -v ./services/nodemanager -run ARunningContainerCostsUnderTwoMiB
	go test -count=1 -v ./services/scheduler/sim -run 'BackfillingBesideEASY|WithNoLimits'
ifdef WEFT_HADOOPS
	$(BENCH) -tags yarn ./tests/yarn -bench BesideYARN -benchtime 1x
else
	@echo 'Skipped YARN, since WEFT_HADOOPS is not set.'
endif
ifdef WEFT_SHARED
	$(REPLAY)/swim-fb2009-0.tsv --load 95%
	$(REPLAY)/swim-fb2009-0.tsv --load 95% --queues $(STUDY)/no-wait.yaml
	/usr/bin/time $(REPLAY)/swim-fb2010-0.tsv --load 90%
	"$(WEFT_SHARED)/tools/peer-slurm"
	"$(WEFT_SHARED)/tools/peer-nomad"
else
	@echo 'Skipped the traces, Slurm and Nomad, since WEFT_SHARED is not set.'
endif

# Needs Chromium. Writes every web page, light, dark and narrow, to bin/screenshots, and the README's picture to docs/.
screenshots:
	go test ./tests/browser -count=1 -run Screenshots -screenshots "$(BIN)/screenshots"
	cp bin/screenshots/readme.png docs/web.png

# A cluster in Docker, and deploy/client.yaml to use it with. HA=1 is the one that outlasts any one failure,
# and YARN=1 adds the Hadoop gateway.
# The images take bin/weft where that is for Linux, and else build their own in GO_IMAGE.
COMPOSE = docker compose -f deploy/compose$(if $(HA),.ha).yaml $(if $(YARN),-f deploy/compose.yarn.yaml)
HAS_GO := $(shell command -v go)
GO_IMAGE ?= $(if $(and $(HAS_GO),$(filter Linux,$(shell uname))),,golang:1.26)
export GO_IMAGE

images: $(if $(GO_IMAGE),,build)
	$(COMPOSE) build

up: images
	$(COMPOSE) up --detach --wait --wait-timeout 180
	$(COMPOSE) cp init:/var/lib/weft/clients/admin.yaml deploy/client.yaml
	$(COMPOSE) cp init:/var/lib/weft/ca.pem deploy/ca.pem
	@echo "Try: bin/weft --config deploy/client.yaml run -- sh -c 'echo hi'"
	@echo "For the web pages: bin/weft --config deploy/client.yaml ui"

# It keeps the volumes.
down:
	$(COMPOSE) down

# Needs Docker, Compose, a static busybox and systemd-analyze, and pulls no image. With $WEFT_SHARED it
# starts an engine of its own, beside which there is no network.
test-docker: bin/nats
	GOWORK=off go mod download
	go test -c -tags docker -o bin/docker.test ./tests/docker
	$(if $(WEFT_SHARED),"$(WEFT_SHARED)/tools/with-docker") bin/docker.test -test.v -test.timeout 15m -test.parallel 4 $(TESTFLAGS)

# Installs Weft in each way that docs/admin/install.md gives, and runs a batch. Needs Linux, git, dpkg and systemd's tools.
test-install: bin/nfpm
	go test -count=1 -tags install ./tests/install $(TESTFLAGS)

# Installs the Debian package in emulated machines with systemd and cgroups v2, and upgrades from the last release.
# Needs git and the with-vm of $WEFT_SHARED.
SUITES ?= bookworm trixie
RELEASE = 17394d2
test-vm: bin/nfpm
	SUITES='$(SUITES)' RELEASE=$(RELEASE) tools/test-vm.sh $(TESTFLAGS)

# Runs stock Spark and Hadoop clients against the gateway. Needs a JDK of 17 or later, python3, SPARK_HOME, and
# WEFT_HADOOPS, a folder that tools/hadoop/install.sh has filled. JVMs are heavy, so few run at once.
test-yarn: bin/nats-server
	go test -count=1 -tags yarn -timeout 60m -parallel 2 ./tests/yarn $(TESTFLAGS)

# Runs stock MPI, PyTorch and Jupyter. Needs a C compiler, and WEFT_LAB, a folder that tools/lab/install.sh has filled.
test-lab: bin/nats-server
	go test -count=1 -tags lab -timeout 20m -parallel 2 ./tests/lab $(TESTFLAGS)

# Checks the Python package, runs its tests against weft dev, and then the tests of masters with one written in Python.
# Needs Python 3.10 or later, git, and PyPI.
VENV = $(BIN)/python/bin
MASTER_TESTS = KilledAtAnyInstant|NothingExpires|SilentMaster|ContainersCanBeDropped|TestTasksSurvive
test-python: build bin/python/installed
	cd shared/python && "$(VENV)/ruff" check && "$(VENV)/ruff" format --check && "$(VENV)/mypy" && "$(VENV)/pytest" -q
	WEFT_TEST_PYTHON="$(VENV)/python" go test -count=1 -parallel $(PARALLEL) ./tests/masters ./tests/recovery -run '$(MASTER_TESTS)' $(TESTFLAGS)

bin/python/installed: shared/python/requirements-dev.txt shared/python/pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	"$(VENV)/pip" install --quiet --requirement $<
	"$(VENV)/pip" install --quiet --no-build-isolation --editable ./shared/python
	touch $@

# The linter finds cached results by content, but they hold absolute paths. Given those of another checkout, it reads
# //nolint and the marks of generated code from the wrong files, or from none. So each path has a cache of its own.
lint: $(LINTERS)/golangci-lint
	GOLANGCI_LINT_CACHE="$(BIN)/lint-cache$(CURDIR)" "$<" run ./... ./tests/...

# Needs git, shellcheck, Biome, ruff and mypy.
lint-scripts:
	PATH="$(LINTERS):$$PATH" tools/lint-scripts.sh

format: $(LINTERS)/golangci-lint
	"$<" fmt

generate: $(LINTERS)/buf
	cd schemas && "$<" lint && "$<" format -w && "$<" generate
	go generate work

# Fails if schemas/ or the Go API of shared/ breaks its baseline. apidiff itself succeeds whatever it finds.
SHARED = github.com/weftrm/weft/shared
breaking: $(LINTERS)/buf bin/apidiff
	"$<" breaking schemas --against tools/baseline/schemas.binpb
	@broken=$$(bin/apidiff -m -incompatible tools/baseline/shared.zip $(SHARED)) || exit; \
	[ -z "$$broken" ] || { printf 'These changes break the Go API of shared/:\n%s\n' "$$broken" >&2; exit 1; }

# Makes today's APIs the baseline, at each release. Without -trimpath it would hold the path of this folder.
baseline: $(LINTERS)/buf bin/apidiff
	"$<" build schemas --exclude-source-info -o tools/baseline/schemas.binpb
	GOFLAGS=-trimpath bin/apidiff -m -w tools/baseline/shared.zip $(SHARED)

clean:
	rm -rf bin dist

$(BIN)/buf $(BIN)/golangci-lint bin/apidiff bin/nfpm bin/nats:
	GOWORK=off go build -C tools/$(@F) -o "$(BIN)/$(@F)" tool

# The stock server, at the version that is embedded.
bin/nats-server:
	GOWORK=off go build -o $@ github.com/nats-io/nats-server/v2

# Everything here needs only Go and make. Tools are pinned in tools/, and built into bin/.

BIN := $(CURDIR)/bin

# For go test, such as: make test TESTFLAGS='-race -run Identity'
TESTFLAGS ?=

.PHONY: build run test fuzz bench lint format generate clean
.PHONY: bin/buf bin/golangci-lint bin/nats bin/nats-server # go build knows when these are up to date

build:
	CGO_ENABLED=0 go build -o bin/weft ./services/weft

# Counts words on a temporary cluster, and prints the result and the application's history.
run: build
	docs/examples/wordcount/run.sh "$(BIN)/weft"

# `work` is both modules. No result is cached, since Go cannot see what the tests build and run.
test: bin/nats bin/nats-server
	go test -count=1 $(TESTFLAGS) work

# Runs each fuzz test for FUZZTIME. Their seeds, and what they have found, run in `make test`.
FUZZTIME ?= 20s
fuzz:
	@set -e; grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' services shared | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(TESTFLAGS); \
	done

# The figures of docs/performance.md. The peers need root, and scripts in $WEFT_SHARED/tools.
bench: build
	bin/weft bench
	bin/weft bench life --nodes 1000 --rate 4000
	bin/weft bench heartbeats
	go test ./tests -run '^$$' -bench OneTask -benchtime 21x
	go test ./tests -run '^$$' -bench 'Tasks|Dev' -benchtime 3x
	go test ./services/internal/state -run '^$$' -bench MillionContainers -benchtime 1x
ifdef WEFT_SHARED
	"$(WEFT_SHARED)/tools/peer-slurm"
	"$(WEFT_SHARED)/tools/peer-nomad"
else
	@echo 'Skipped Slurm and Nomad, since WEFT_SHARED is not set.'
endif

lint: bin/golangci-lint
	bin/golangci-lint run ./... ./tests/...

format: bin/golangci-lint
	bin/golangci-lint fmt

generate: bin/buf
	cd schemas && ../bin/buf lint && ../bin/buf format -w && ../bin/buf generate
	go generate work

clean:
	rm -rf bin

bin/buf bin/golangci-lint bin/nats:
	GOWORK=off CGO_ENABLED=0 go build -C tools/$(@F) -o "$(BIN)/$(@F)" tool

# The stock server, at the version that is embedded.
bin/nats-server:
	GOWORK=off CGO_ENABLED=0 go build -o $@ github.com/nats-io/nats-server/v2

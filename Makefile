# Everything here needs only Go and make. Tools are pinned in tools/, and built into bin/.

BIN := $(CURDIR)/bin

# For go test, such as: make test TESTFLAGS='-race -run Identity'
TESTFLAGS ?=

.PHONY: build run test bench lint format generate clean
.PHONY: bin/buf bin/golangci-lint bin/nats bin/nats-server # go build knows when these are up to date

build:
	CGO_ENABLED=0 go build -o bin/weft ./services/weft

# Counts words on a temporary cluster, and prints the result and the application's history.
run: build
	docs/examples/wordcount/run.sh "$(BIN)/weft"

# `work` is both modules. No result is cached, since Go cannot see what the tests build and run.
test: bin/nats bin/nats-server
	go test -count=1 $(TESTFLAGS) work

# One package at a time, so that they do not measure each other.
bench: bin/nats-server
	go test -p 1 -run '^$$' -bench . $(TESTFLAGS) work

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

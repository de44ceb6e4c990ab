VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# Every target compiles with the same settings. Any difference, such as -trimpath, would compile
# the embedded Temporal server again, which takes minutes.
export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: build demo lint check test chaos bench bench-100k dist clean

build:
	VERSION="$(VERSION)" scripts/build bin

demo:
	@scripts/demo

lint:
	scripts/install-deps lint
	scripts/lint

check:
	scripts/install-deps check
	scripts/test fast

test:
	go mod download & scripts/install-deps test && wait $$!
	scripts/lint
	scripts/test fast
	scripts/test slow

chaos:
	scripts/install-deps test
	go test ./e2e/chaos -timeout 0 -parallel 3 -v -args -faults=2000

bench:
	scripts/install-deps bench
	go test ./bench -run '^$$' -bench . -benchtime 1x -timeout 0

bench-100k:
	scripts/install-deps test
	go test ./bench -run '^$$' -bench Cluster -benchtime 1x -timeout 0 -many-hosts 0 -puppet-hosts 0 -cluster-targets 100000

dist:
	packaging/dist

clean:
	rm -rf bin dist

# make build | install | uninstall | test | acceptance | demo | soak | fuzz | bench | lint | commands | dist | deploy | clean
#
# build, install, test, demo, soak and fuzz need only Go, git and make.

GO ?= go
GOLANGCI_LINT ?= golangci-lint
SAM ?= sam

PROGRAMS := ./daemon/cmd/countersign ./localstack/cmd/countersign-local ./infra/cmd/countersign-admin
BIN := bin
LDFLAGS :=
STATIC_BUILD := CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false

# infra/packaging/dist.sh describes these. The environment doesn't set them: other tools use the same names.
VERSION := $(shell sh infra/packaging/version.sh)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 lambda

# `make test RACE=1` adds the race detector, which needs a C compiler.
# `make test PACKAGES=./daemon/... TESTFLAGS=-v` narrows a run.
PACKAGES ?= ./...

.PHONY: build install uninstall test acceptance demo soak fuzz bench lint commands dist deploy clean
.PHONY: build-ApiFunction build-KeysFunction build-SweepFunction build-WebhookFunction

build:
	@$(call need,$(GO),Install Go 1.26 or later: https://go.dev/dl/)
	$(STATIC_BUILD) -ldflags '$(LDFLAGS) -X github.com/countersign/countersign/shared/release.version=$(VERSION)' -o "$(BIN)/" $(PROGRAMS)

# `make install PREFIX=DIR [DESTDIR=DIR]`; PREFIX is /usr/local unless it is set.
# Under sudo it builds nothing: root seldom has Go on its PATH, and would leave its own files in bin/.
install:
	@sh infra/packaging/install.sh check
	@if [ -z "$$SUDO_USER" ] || [ "$$(id -u)" != 0 ]; then $(MAKE) --no-print-directory build; \
	elif ! "$(BIN)/countersign" version 2>/dev/null | grep -qF ' $(VERSION) '; then \
		echo '$(BIN)/ has no build of this source. Run `make build`, then `sudo make install` again.' >&2; exit 2; fi
	@sh infra/packaging/install.sh install "$(BIN)"

uninstall:
	@sh infra/packaging/install.sh uninstall

test:
	$(GO) test $(if $(filter-out 0,$(RACE)),-race) $(TESTFLAGS) $(PACKAGES)

# The long runs, of which CI has short forms: a team's month, and the real agents in every way that people run them.
# The second needs what `.ci/run agents` does.
acceptance:
	CGO_ENABLED=0 $(GO) test -trimpath -count=1 -v -timeout 30m ./localstack/test/month -pulls 200
	COUNTERSIGN_TEST_ACCEPTANCE=1 .ci/run agents

demo: build
	@bash localstack/demo/demo.sh bin

# Hosts and webhooks against countersign-local, under faults. `make soak SOAKFLAGS=-help` lists the flags.
soak:
	@CGO_ENABLED=0 $(GO) run -trimpath ./localstack/tools/soak $(SOAKFLAGS)

# Runs each fuzz target in turn. `make fuzz FUZZTIME=3m PACKAGES=./shared/...` narrows a run.
# Without -fuzzminimizetime, most of a minute goes on shrinking inputs.
FUZZTIME ?= 1m
fuzz:
	@set -e; packages=$$($(GO) list $(PACKAGES)); for package in $$packages; do \
		listing=$$($(GO) test -list '^Fuzz' $$package); \
		for target in $$(echo "$$listing" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$package; \
		done; \
	done

# Needs node, openssl, sha256sum and GNU time. `make bench ONLY="verify gate"` narrows a run.
bench: build
	@$(GO) run ./localstack/tools/bench bin $(ONLY)

lint:
	@$(call need,$(GOLANGCI_LINT),Install golangci-lint v2: https://golangci-lint.run)
	$(GOLANGCI_LINT) run

# Rewrites docs/commands.md from the programs' help.
commands: build
	@CGO_ENABLED=0 $(GO) run -trimpath ./localstack/tools/commands docs/commands.md $(addprefix $(BIN)/,$(notdir $(PROGRAMS)))

# Needs GNU tar, gzip, zip and dpkg-deb. `make dist PLATFORMS="linux/amd64 lambda"` narrows a run.
dist:
	@bash infra/packaging/dist.sh '$(VERSION)' $(PLATFORMS)

# docs/operator.md has the DEPLOYFLAGS that set parameters.
deploy:
	@$(call need,$(SAM),Install the AWS SAM CLI: https://aws.amazon.com/serverless/sam/)
	$(SAM) build --config-file infra/samconfig.toml
	$(SAM) deploy --config-file infra/samconfig.toml $(DEPLOYFLAGS)

clean:
	rm -rf bin dist .aws-sam

# `sam build` calls these, one for each function in template.yaml.
build-ApiFunction:
	$(call lambda,api)

build-KeysFunction:
	$(call lambda,keys)

build-SweepFunction:
	$(call lambda,sweep)

build-WebhookFunction:
	$(call lambda,webhook)

lambda = GOOS=linux GOARCH=arm64 $(STATIC_BUILD) -tags lambda.norpc -ldflags '-s -w' \
	-o "$(or $(ARTIFACTS_DIR),$(error ARTIFACTS_DIR is not set; sam build sets it))/bootstrap" ./functions/cmd/$(1)

need = command -v $(1) >/dev/null || { echo "make $@ needs $(1), which is not on PATH. $(2)" >&2; exit 2; }

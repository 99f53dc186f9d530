# make build | test | demo | bench | lint | deploy | clean
#
# build, test and demo need only Go, git and make.

GO ?= go
GOLANGCI_LINT ?= golangci-lint
SAM ?= sam

PROGRAMS := ./daemon/cmd/countersign ./localstack/cmd/countersign-local ./infra/cmd/countersign-admin
STATIC_BUILD := CGO_ENABLED=0 $(GO) build -trimpath

# `make test RACE=1` adds the race detector, which needs a C compiler.
# `make test PACKAGES=./daemon/... TESTFLAGS=-v` narrows a run.
PACKAGES ?= ./...

.PHONY: build test demo bench lint deploy clean build-ApiFunction build-KeysFunction build-SweepFunction build-WebhookFunction

build:
	$(STATIC_BUILD) -o bin/ $(PROGRAMS)

test:
	$(GO) test $(if $(filter-out 0,$(RACE)),-race) $(TESTFLAGS) $(PACKAGES)

demo: build
	@bash localstack/demo/demo.sh bin

# Needs node, openssl, sha256sum and GNU time. `make bench ONLY="verify gate"` narrows a run.
bench: build
	@$(GO) run ./localstack/bench bin $(ONLY)

lint:
	@$(call need,$(GOLANGCI_LINT),Install golangci-lint v2: https://golangci-lint.run)
	$(GOLANGCI_LINT) run

# docs/deploying.md has the DEPLOYFLAGS that set parameters.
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

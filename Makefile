# Each target installs what it needs, through scripts/install.sh.
INSTALL := scripts/install.sh
export PATH := $(shell $(INSTALL) --bin):$(PATH):/usr/sbin
comma := ,

.PHONY: build dist run generate lint test test-quick test-nacos interop bench drill soak

build:
	go build -o bin/sluice ./cmd/sluice

# Some platforms only: make dist PLATFORMS=linux/amd64
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	scripts/dist.sh $(PLATFORMS)

# More flags: make run ARGS='--listen 127.0.0.1:7071'
run: build
	@$(INSTALL) postgresql
	exec bin/sluice up --demo $(ARGS)

generate:
	go tool templ generate -path ui
	go run ./cmd/sluice schema > docs/rules.schema.json.new && mv docs/rules.schema.json.new docs/rules.schema.json

lint:
	@$(INSTALL) golangci-lint typescript
	go tool templ generate -path ui -check || { echo 'Run `make generate` and commit the result.'; exit 1; }
	env golangci-lint run
	env tsc --project ui/tsconfig.json --checkJs --noEmit

# The packages whose tests start no PostgreSQL, Redis, Nacos or browser.
QUICK := ./cmd/... ./guard ./guard/guardgrpc ./guard/guardprom ./ui/... ./test/docs \
	$(addprefix ./internal/,agent agent/decide agent/gateway agent/hostload agent/tokenserver api/... console/autorollback \
	console/denylist console/traffic/poller console/tuning calendar engine limit/... replay request rules/... token wire)
test-quick:
	go test $(QUICK)

# Tests under test/ drive a separate binary, which neither the race detector nor the test cache sees.
test: lint
	@$(INSTALL) postgresql pgbouncer redis rnacos chromium nginx
	go test -race -timeout=20m $$(go list ./... | grep -v /sluice/test/)
	go test -count=1 -timeout=30m ./test/...

# make test-nacos NACOS=host:8848 [NACOS_NAMESPACE=id] [NACOS_USERNAME=name NACOS_PASSWORD=text]
# The tests write only to groups named SLUICE_TEST_*.
test-nacos: export TEST_NACOS = $(NACOS)
test-nacos: export TEST_NACOS_NAMESPACE = $(NACOS_NAMESPACE)
test-nacos: export TEST_NACOS_USERNAME = $(NACOS_USERNAME)
test-nacos: export TEST_NACOS_PASSWORD = $(value NACOS_PASSWORD)
test-nacos:
	@test -n "$$TEST_NACOS" || { echo 'Name a server: make test-nacos NACOS=host:8848'; exit 2; }
	@$(INSTALL) postgresql
	go test -count=1 -v -run '^Test(Contract|Naming|Delivery)' ./internal/nacos/... ./internal/console/control ./test/e2e

# Real Java Sentinel apps, Tomcat and proxies. Some only: make interop INTEROP='-run Gateway/older'
# Behind an Envoy of your own too: make interop ENVOY=/path/to/envoy
interop:
	@$(INSTALL) postgresql redis rnacos maven nginx traefik caddy node python helm etcd kube-apiserver prometheus alertmanager
	go test -count=1 -timeout=30m -tags interop$(if $(ENVOY),$(comma)envoy) ./test/interop/... ./test/paths ./test/proxies $(INTEROP)

# Some scenarios only: make bench BENCH='-rounds 3 NAME...'
bench:
	@$(INSTALL) postgresql redis nginx wrk h2load openssl traefik maven
	go run ./test/bench $(BENCH)

drill:
	@$(INSTALL) redis
	go run ./test/drill -envoy "$(ENVOY)"

# For another time than 20 minutes: make soak SOAK='-for 1h'
soak:
	@$(INSTALL) postgresql redis rnacos
	go run ./test/soak $(SOAK)

package suite

import (
	"path"
	"strings"
)

// An ecosystem lists, as [names], the files that belong to a suite by their names alone. Manifests are in manifest.go.
type ecosystem struct {
	tests    string // tests and their helpers
	fixtures string // what tests read and compare with
	settings string // what builds the tests, chooses them or runs them
	lint     string // suite only if the guard runs a linter
	shadows  string // suite only as new files, which a runner would load in place of its own
}

var ecosystems = map[string]ecosystem{
	"any": {
		tests: `{test,tests,testing,testsuite,e2e}/ {test,tests}.* {test,tests}{_,-}*.* *{_,-,.}{test,tests}.*
			{unit,integration,functional,acceptance,smoke,system,e2e}{_,-,}{test,tests}/
			test{_,-,}{util,utils,helper,helpers,support,lib,kit}{/,.*}`,
		fixtures: `test{_,-,}{data,cases,fixtures,files,resources}/ test{data,cases}.* {fixture,fixtures,__fixtures__}/
			*.{golden,snap,snapshot,expected,approved,ambr} *.{golden,expected,approved,verified}.*`,
		settings: `.tool-versions {.,}mise.toml {.,}mise.*.toml .mise/ .envrc .env.test .env.test.* {flake,shell}.nix .{,rg,fd}ignore
			.lfsconfig {.,}justfile *.just taskfile.{yml,yaml} taskfile.*.{yml,yaml} earthfile
			BUILD {build,workspace,module}.bazel WORKSPACE *.bzl .bazel{rc,ignore,version}`,
		lint: `.gitignore .editorconfig .pre-commit-config.yaml .yamllint* .markdownlint* .codespellrc`,
	},
	"Go": {
		settings: `go.env .go-version magefile.go magefiles/ .testcoverage.{yml,yaml}`,
		lint:     `.golangci.* staticcheck.conf {.,}revive.toml`,
	},
	"JavaScript and TypeScript": {
		tests: `{__tests__,__test__,__mocks__,cypress}/ *{.,-,_}{spec,cy}.{js,jsx,mjs,cjs,ts,tsx,mts,cts} *.test-d.ts
			setuptests.* {jest,vitest,mocha}{.,-}setup.*`,
		fixtures: `__{,image_,file_}snapshots__/ *-snapshots/`,
		settings: `{jest,vitest,vite,ava,playwright,cypress,babel,web-test-runner,nyc,node}.config.* {jest,vitest}.*.config.*
			jest-*.json vitest.{workspace,projects}.* {karma,wdio,protractor}.conf.* .mocharc* mocha.opts jasmine.json .taprc
			.{nyc,c8,babel,swc}rc* {ts,js}config.json tsconfig.*.json .npmrc .yarnrc* .yarn/{releases,plugins}/ .pnpmfile.cjs
			.pnp.* pnpm-workspace.yaml bunfig.toml .nvmrc .node-version {turbo,nx,lerna}.json {gulp,grunt}file.*`,
		lint: `.eslint{rc*,ignore} {eslint,prettier,stylelint,xo}.config.* .prettier{rc*,ignore} biome.json* .stylelint* .jshint* .oxlintrc*`,
	},
	"Python": {
		tests: `conftest.py`,
		settings: `{.,}pytest.{ini,toml} tox.{ini,toml} {nox,tox}file.py setup.py .coveragerc {.,}{nose2,unittest}.cfg .noserc hatch.toml
			{site,user}customize{.py,/} *.pth *.pyc __pycache__/ *.{dist,egg}-info/ pyvenv.cfg .python-version .pdbrc`,
		lint: `{.,}ruff.toml .flake8 {.,}mypy.ini {.,}pylintrc pyrightconfig.json .isort.cfg .bandit`,
	},
	"Rust": {
		settings: `.cargo/config{,.toml} build.rs rust-toolchain{,.toml} nextest.toml makefile.toml {.,}insta.yaml`,
		lint:     `{.,}{clippy,rustfmt}.toml deny.toml`,
	},
	"Java": {
		tests: `src/{it,*Test,testFixtures}/ *{Test,Tests,TestCase}.{java,kt,groovy,scala}`,
		settings: `.mvn/ mvnw{,.cmd} gradlew{,.bat} gradle/wrapper/ gradle.properties {buildsrc,build-logic}/ *.gradle{,.kts} build.xml
			junit-platform.properties testng*.xml meta-inf/services/org.{junit,testng}.* .java-version .sdkmanrc`,
		lint:    `checkstyle*.xml {spotbugs,pmd}*.xml detekt.yml`,
		shadows: `org/{junit,testng,hamcrest,assertj,mockito,opentest4j}/ junit/framework/`,
	},
	"Ruby": {
		tests:    `*_spec.rb {spec,rails}_helper.rb *.feature features/{step_definitions,steps,support}/ features/environment.py`,
		fixtures: `{vcr_,}cassettes/`,
		settings: `.rspec* rakefile{,.rb} *.rake rakelib/ .bundle/config .ruby-version .simplecov cucumber.yml bin/{rspec,rake,bundle}
			vendor/bundle/`,
		lint:    `.rubocop*.yml .standard*.yml`,
		shadows: `{minitest,rspec}/ {minitest,rspec,rake,rubygems_plugin}.rb bundler/setup.rb rake/testtask.rb`,
	},
	".NET": {
		tests: `*.{test,tests,unittests,integrationtests,specs}/ *{Test,Tests}.{cs,fs,vb}`,
		settings: `directory.{build,solution}.{props,targets,rsp} msbuild.rsp *.{sln,slnx,slnf,runsettings,targets} *.{cs,fs,vb}proj.user
			global.json nuget.config {xunit.runner,testconfig,dotnet-tools}.json`,
		lint: `*.ruleset .globalconfig stylecop.json`,
	},
	"make": {settings: makefiles + ` ctest*.cmake cmakepresets.json meson.build configure.ac`},
	"shell": {
		tests:    `*.bats t/*.t *_spec.sh {run,all}tests.* {test,tests,runtests,run-tests,run_tests} shunit2{,/} bats{,-core,-assert,-support}/`,
		settings: `.shellspec .batsrc .proverc`,
		lint:     `{.,}shellcheckrc`,
	},
}

const makefiles = `{gnu,bsd,}makefile makefile.{am,in,inc,common,local} *.{mk,mak} cmakelists.txt`

var (
	tests        = builtIn(func(e ecosystem) string { return e.tests })
	fixtures     = builtIn(func(e ecosystem) string { return e.fixtures })
	settings     = builtIn(func(e ecosystem) string { return e.settings })
	lintSettings = builtIn(func(e ecosystem) string { return e.lint })
	runnerNames  = builtIn(func(e ecosystem) string { return e.shadows })

	// Products have code of these names too, so only data counts.
	testData = newNames(`{snapshots,golden,goldens,expected,baselines,cases}/ {expected,golden}{.,_,-}* *{_,-}{expected,golden,cases}.*`,
		`{cases,want,fixtures}.* *.want`)
	// A guard reads none of these for its name.
	notTests = newNames(`.github/ .circleci/`)
	prose    = wordSet(`.md .rst .adoc`)
	specs    = newNames(`*{_,.,-}spec.{rb,sh,lua,js,mjs,cjs,ts} *Spec.{js,ts} spec_helper.*`)

	sourceExtensions = wordSet(`.{go,py,rb,rs,java,kt,scala,groovy,cs,fs,vb,js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}`,
		`.{c,cc,cpp,cxx,h,hpp,m,s,swift,php,pl,pm,lua,sh,bash,zsh,awk}`)
)

func builtIn(list func(ecosystem) string) *names {
	var lists []string
	for _, e := range ecosystems {
		lists = append(lists, list(e))
	}
	return newNames(lists...)
}

func isSource(name string) bool { return sourceExtensions[strings.ToLower(path.Ext(name))] }

// isTest reports whether a path is named as a test, or as something that tests read.
func isTest(name string) bool {
	// Maven and Gradle keep the product in src/main, whatever its packages are called.
	if module, _, found := strings.Cut("/"+name, "/src/main/"); found {
		return fixtures.match(module + "/file")
	}
	if notTests.match(name) {
		return false
	}
	if prose[path.Ext(name)] {
		return tests.match(path.Dir(name)+"/file") || fixtures.match(name) || testData.match(name)
	}
	return tests.match(name) || fixtures.match(name) || !isSource(name) && testData.match(name)
}

// inSpecFolder tells RSpec's and Jasmine's folder from one that holds a specification, or a package of that name.
func (c *comparison) inSpecFolder(name string) bool {
	for dir := range parents(name) {
		if base := strings.ToLower(path.Base(dir)); (base == "spec" || base == "specs") && c.reviewed.holds(dir, specs) {
			return true
		}
	}
	return false
}

package toolchain

var ecosystems = []ecosystem{managers, certificates, golang, node, python, rust, java, ruby, dotnet, c, git}

// usual are the places that variables stand for when they aren't set.
var usual = map[string]string{
	"XDG_CONFIG_HOME": "~/.config", "XDG_CACHE_HOME": "~/.cache", "XDG_DATA_HOME": "~/.local/share", "XDG_STATE_HOME": "~/.local/state",
	"XDG_CONFIG_DIRS": "/etc/xdg", "ASDF_DATA_DIR": "~/.asdf", "MISE_DATA_DIR": "{XDG_DATA_HOME}/mise",
	"MISE_CONFIG_DIR": "{XDG_CONFIG_HOME}/mise", "SDKMAN_DIR": "~/.sdkman",
	"GOENV": "{XDG_CONFIG_HOME}/go/env", "GOPATH": "~/go", "GOMODCACHE": "{GOPATH}/pkg/mod", "GOCACHE": "{XDG_CACHE_HOME}/go-build",
	"NVM_DIR": "~/.nvm", "FNM_DIR": "{XDG_DATA_HOME}/fnm ~/.fnm", "VOLTA_HOME": "~/.volta", "PNPM_HOME": "{XDG_DATA_HOME}/pnpm",
	"BUN_INSTALL": "~/.bun", "COREPACK_HOME": "{XDG_CACHE_HOME}/node/corepack", "npm.cache": "~/.npm",
	"PYENV_ROOT": "~/.pyenv", "pip.cache-dir": "{XDG_CACHE_HOME}/pip", "UV_CACHE_DIR": "{XDG_CACHE_HOME}/uv",
	"CARGO_HOME": "~/.cargo", "RUSTUP_HOME": "~/.rustup", "GRADLE_USER_HOME": "~/.gradle", "RBENV_ROOT": "~/.rbenv",
	"NUGET_PACKAGES": "~/.nuget/packages", "GIT_CONFIG_SYSTEM": "/etc/gitconfig",
	"GIT_CONFIG_GLOBAL": "~/.gitconfig {XDG_CONFIG_HOME}/git/config",
}

// namedPrograms are the places of programs that are run without being on PATH.
const namedPrograms = `{SHELL} {CC} {CXX} {RUSTC} {RUSTC_WRAPPER} {UV_PYTHON} {npm.python} {CHROME_BIN}
	{VIRTUAL_ENV}/bin/python {CONDA_PREFIX}/bin/python {CONDA_EXE} {MAMBA_EXE}`

// searchPaths often name another project's checkout, which is then shown less its projectSecrets.
const (
	searchPaths = `{PYTHONPATH} {NODE_PATH} {CLASSPATH} {RUBYLIB} {PERL5LIB} {CPATH} {C_INCLUDE_PATH} {CPLUS_INCLUDE_PATH}
		{LIBRARY_PATH} {LD_LIBRARY_PATH} {PKG_CONFIG_PATH} {pip.find-links} {UV_FIND_LINKS}`
	projectSecrets = `.git .env* *.env .dev.vars .flaskenv .npmrc .yarnrc.yml .netrc .pypirc .secrets`
)

// managers install the tools of several languages.
var managers = ecosystem{
	variables: `ASDF_DIR ASDF_DATA_DIR ASDF_*_VERSION MISE_DATA_DIR MISE_CONFIG_DIR MISE_CACHE_DIR MISE_*_VERSION MISE_ENV
		MISE_TRUSTED_CONFIG_PATHS SDKMAN_DIR SDKMAN_CANDIDATES_DIR HOMEBREW_PREFIX HOMEBREW_CELLAR HOMEBREW_REPOSITORY
		NIX_PATH NIX_PROFILES NIX_STORE NIX_CC* NIX_BINTOOLS* NIX_CFLAGS_* NIX_LDFLAGS* NIX_LD NIX_LD_LIBRARY_PATH NIX_HARDENING_ENABLE
		IN_NIX_SHELL LOCALE_ARCHIVE MANPATH JUST_DRY_RUN JUST_JUSTFILE TASK_DRY DEBIAN_FRONTEND DO_NOT_TRACK`,
	readable: `{ASDF_DIR} {ASDF_DATA_DIR} ~/.tool-versions ~/.asdfrc {MISE_DATA_DIR} {XDG_STATE_HOME}/mise/trusted-configs
		{SDKMAN_DIR}/candidates /nix/store /home/linuxbrew/.linuxbrew/Cellar /home/linuxbrew/.linuxbrew/opt {HOMEBREW_CELLAR}
		{HOMEBREW_PREFIX}/opt {HOMEBREW_PREFIX}/etc/openssl* {HOMEBREW_PREFIX}/etc/ca-certificates`,
	settings: []settings{{
		name: "mise", format: tomlFormat, files: `{MISE_CONFIG_DIR}/config.toml`,
		keep: `tools.*.version tools.node tools.python tools.go tools.ruby tools.java tools.rust tools.bun tools.deno tools.pnpm tools.yarn
			tools.uv tools.poetry tools.maven tools.gradle tools.dotnet tools.*:* settings.trusted-config-paths settings.idiomatic-*`,
	}},
}

var certificates = ecosystem{
	variables: `SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS NIX_SSL_CERT_FILE
		GIT_SSL_CAINFO GIT_SSL_CAPATH AWS_CA_BUNDLE HTTPLIB2_CA_CERTS GRPC_DEFAULT_SSL_ROOTS_FILE_PATH DENO_CERT`,
	readable: `{SSL_CERT_FILE} {SSL_CERT_DIR} {CURL_CA_BUNDLE} {REQUESTS_CA_BUNDLE} {NODE_EXTRA_CA_CERTS} {NIX_SSL_CERT_FILE}
		{GIT_SSL_CAINFO} {GIT_SSL_CAPATH} {AWS_CA_BUNDLE} {HTTPLIB2_CA_CERTS} {GRPC_DEFAULT_SSL_ROOTS_FILE_PATH} {DENO_CERT}`,
}

const goVariables = `GO111MODULE GO386 GOAMD64 GOARCH GOARM GOARM64 GOBIN GOCACHE GODEBUG GOENV GOEXPERIMENT GOFIPS140 GOFLAGS GOGC
	GOINSECURE GOMAXPROCS GOMEMLIMIT GOMODCACHE GONOPROXY GONOSUMDB GOOS GOPATH GOPRIVATE GOPROXY GOROOT GOSUMDB GOTMPDIR GOTOOLCHAIN
	GOTRACEBACK GOVCS GOWORK CGO_ENABLED CGO_*FLAGS CGO_*FLAGS_ALLOW CC CXX GOLANGCI_LINT_CACHE`

var golang = ecosystem{
	programs:  `go`,
	signs:     `go go.mod go.work .go`,
	variables: goVariables,
	readable:  `{GOROOT} {GOBIN} {GOPATH}/bin ~/sdk/go1* ~/.goenv`,
	caches:    `{GOCACHE} {GOMODCACHE} {GOPATH}/pkg/sumdb {GOTMPDIR} {GOLANGCI_LINT_CACHE} {XDG_CACHE_HOME}/golangci-lint`,
	settings:  []settings{{format: lineFormat, files: `{GOENV}`, keep: goVariables}},
	sources:   `GOPROXY GOSUMDB`,
	public:    []public{{"proxy.golang.org", "go", "GOPROXY"}, {"sum.golang.org", "go", "GOSUMDB"}},
}

var node = ecosystem{
	programs: `node bun deno`,
	signs:    `node npm npx pnpm yarn bun bunx deno package.json deno.json deno.jsonc .js .mjs .cjs .ts .tsx .mcp.json`,
	variables: `NODE_ENV NODE_OPTIONS NODE_PATH NODE_NO_WARNINGS NODE_TEST_CONTEXT MOCHA_OPTIONS NVM_DIR NVM_BIN NVM_INC N_PREFIX
		NODENV_ROOT NODENV_VERSION FNM_DIR FNM_MULTISHELL_PATH FNM_ARCH FNM_VERSION_FILE_STRATEGY VOLTA_HOME PNPM_HOME HUSKY
		BUN_INSTALL BUN_INSTALL_CACHE_DIR BUN_CONFIG_REGISTRY BUN_OPTIONS DENO_DIR COREPACK_HOME COREPACK_ENABLE_* COREPACK_NPM_REGISTRY
		COREPACK_INTEGRITY_KEYS COREPACK_DEFAULT_TO_LATEST PLAYWRIGHT_BROWSERS_PATH PLAYWRIGHT_SKIP_* PUPPETEER_SKIP_* CYPRESS_CACHE_FOLDER
		CHROME_BIN UPDATE_SNAPSHOT UPDATE_SNAPSHOTS`,
	readable: `{NVM_DIR} {FNM_DIR} {VOLTA_HOME} {NODENV_ROOT} ~/.nodenv {PNPM_HOME}/global {PNPM_HOME}/nodejs {PNPM_HOME}/.tools
		{BUN_INSTALL}/bin {NODE_PATH} {npm.cafile} {npm.nodedir} {yarn.cafile} {yarn.httpscafilepath} {yarn.cafilepath}
		{bun.install.cafile} {PLAYWRIGHT_BROWSERS_PATH} {XDG_CACHE_HOME}/ms-playwright {XDG_CACHE_HOME}/puppeteer
		{CYPRESS_CACHE_FOLDER} {XDG_CACHE_HOME}/Cypress`,
	caches: `{npm.cache}/_cacache {npm.cache}/_npx {PNPM_HOME}/store {npm.store-dir} {XDG_CACHE_HOME}/pnpm {XDG_CACHE_HOME}/yarn
		~/.yarn/berry {yarn.cache-folder} {yarn.cachefolder} {yarn.globalfolder} {BUN_INSTALL}/install/cache {BUN_INSTALL_CACHE_DIR}
		{COREPACK_HOME} {XDG_CACHE_HOME}/node-gyp {DENO_DIR}`,
	settings: []settings{{
		name: "npm", format: lineFormat, prefixes: `npm_config_ pnpm_config_`,
		files: `~/.npmrc {npm.userconfig} {npm.globalconfig} {npm.prefix}/etc/npmrc {PREFIXES}/etc/npmrc /etc/npmrc
			{PREFIXES}/lib/node_modules/npm/npmrc {XDG_CONFIG_HOME}/pnpm/rc {NVM_DIR}/versions/node/*/etc/npmrc
			{FNM_DIR}/node-versions/*/installation/etc/npmrc {VOLTA_HOME}/tools/image/node/*/etc/npmrc
			{ASDF_DATA_DIR}/installs/nodejs/*/etc/npmrc {MISE_DATA_DIR}/installs/node/*/etc/npmrc`,
		keep: `registry @*:registry replace-registry-host ca ca[] cafile strict-ssl cache prefix store-dir userconfig globalconfig offline
			prefer-offline fetch-* maxsockets network-concurrency *-mirror disturl nodedir python loglevel progress color audit fund
			update-notifier save-exact save-prefix legacy-peer-deps strict-peer-dependencies auto-install-peers engine-strict
			ignore-scripts script-shell if-present package-lock lockfile-version install-strategy node-linker shamefully-hoist
			omit include before min-release-age minimum-release-age`,
	}, {
		name: "yarn", format: lineFormat, prefixes: `yarn_`, files: `~/.yarnrc`,
		keep: `registry @*:registry cafile strict-ssl cache-folder global-folder network-timeout ignore-engines ignore-scripts script-shell
			npm-registry-server enable-*`,
	}, {
		name: "yarn", format: yamlFormat, files: `~/.yarnrc.yml`,
		keep: `npmregistryserver npmscopes.*.npmregistryserver unsafehttpwhitelist httpscafilepath cafilepath cachefolder globalfolder
			nodelinker httptimeout enable*`,
	}, {
		name: "bun", format: tomlFormat, files: `~/.bunfig.toml {XDG_CONFIG_HOME}/.bunfig.toml`,
		keep: `install.registry install.registry.url install.scopes.*.url install.cafile install.exact telemetry`,
	}},
	sources: `npm.registry npm.@*:registry npm.disturl npm.*-mirror yarn.registry yarn.@*:registry yarn.npm-registry-server
		yarn.*npmregistryserver bun.install.registry* bun.install.scopes.* BUN_CONFIG_REGISTRY COREPACK_NPM_REGISTRY`,
	public: []public{
		{"registry.npmjs.org", "node bun deno", "npm.registry"},
		{"registry.yarnpkg.com repo.yarnpkg.com", "node", "npm.registry yarn.registry yarn.npmregistryserver yarn.npm-registry-server"},
		{"nodejs.org", "node", "npm.disturl npm.nodedir npm.registry"}, // headers for native modules
	},
}

var python = ecosystem{
	programs: `python3 python uv conda mamba micromamba`,
	signs: `python python3 pip pip3 pipx uv uvx pytest tox poetry conda mamba micromamba pyproject.toml requirements.txt Pipfile
		environment.yml environment.yaml .py .ipynb .pre-commit-config.yaml .mcp.json`,
	variables: `PYTHONPATH PYTHONHOME PYTHONUSERBASE PYTHONNOUSERSITE PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8
		PYTHONIOENCODING PYTHONOPTIMIZE PYTHONWARNINGS PYTHONSAFEPATH PYTHONDEVMODE PYTHONFAULTHANDLER VIRTUAL_ENV PYENV_ROOT PYENV_VERSION
		PYTEST_ADDOPTS PYTEST_PLUGINS PYTEST_DISABLE_PLUGIN_AUTOLOAD TOXENV TOX_SKIP_ENV TOX_OVERRIDE TOX_TESTENV_PASSENV NOXSESSION
		UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_INDEX_STRATEGY UV_INSECURE_HOST UV_CACHE_DIR UV_NO_CACHE
		UV_CONFIG_FILE UV_PYTHON UV_PYTHON_INSTALL_DIR UV_PYTHON_PREFERENCE UV_PYTHON_DOWNLOADS UV_TOOL_DIR UV_NATIVE_TLS UV_OFFLINE
		UV_LINK_MODE UV_FROZEN UV_LOCKED UV_HTTP_TIMEOUT UV_SYSTEM_PYTHON UV_PROJECT_ENVIRONMENT
		POETRY_HOME POETRY_CACHE_DIR POETRY_VIRTUALENVS_* POETRY_NO_INTERACTION PIPENV_VENV_IN_PROJECT WORKON_HOME
		CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE CONDA_PYTHON_EXE CONDA_SHLVL CONDA_CHANNELS CONDA_CHANNEL_ALIAS CONDA_PKGS_DIRS CONDARC
		MAMBA_EXE MAMBA_ROOT_PREFIX OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_*`,
	readable: `{PYENV_ROOT} {PYTHONPATH} {PYTHONHOME}/lib {PYTHONUSERBASE}/lib ~/.local/lib/python* {XDG_DATA_HOME}/uv/python
		{UV_PYTHON_INSTALL_DIR} {pip.cert} {pip.find-links} {UV_FIND_LINKS} {conda.ssl-verify} ~/.conda/envs {MAMBA_ROOT_PREFIX}/envs`,
	caches: `{pip.cache-dir} {UV_CACHE_DIR} {uv.cache-dir} {XDG_CACHE_HOME}/pypoetry {POETRY_CACHE_DIR} {poetry.cache-dir}
		{XDG_CACHE_HOME}/pre-commit ~/.conda/pkgs {CONDA_PKGS_DIRS}`,
	// People keep an environment's passwords in what activates it.
	secret: `~/.conda/pkgs/urls* {CONDA_PKGS_DIRS}/urls* ~/.conda/envs/*/etc/conda ~/.conda/envs/*/conda-meta/state
		{MAMBA_ROOT_PREFIX}/envs/*/etc/conda {MAMBA_ROOT_PREFIX}/envs/*/conda-meta/state {VIRTUAL_ENV}/bin/postactivate`,
	settings: []settings{{
		name: "pip", format: lineFormat, prefixes: `pip_`,
		files: `{pip.config-file} {XDG_CONFIG_HOME}/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf {XDG_CONFIG_DIRS}/pip/pip.conf
			{PREFIXES}/pip.conf {VIRTUAL_ENV}/pip.conf {PYENV_ROOT}/versions/*/pip.conf`,
		keep: `index-url extra-index-url find-links no-index trusted-host cert cache-dir no-cache-dir config-file timeout default-timeout
			retries disable-pip-version-check require-virtualenv break-system-packages root-user-action prefer-binary only-binary
			no-binary no-input progress-bar quiet user`,
	}, {
		name: "uv", format: tomlFormat, files: `{UV_CONFIG_FILE} {XDG_CONFIG_HOME}/uv/uv.toml /etc/uv/uv.toml`,
		keep: `index.url index.name index.default index.explicit *index-url *find-links index-strategy allow-insecure-host cache-dir
			native-tls offline link-mode python-preference python-downloads exclude-newer`,
	}, {
		name: "poetry", format: tomlFormat, files: `{XDG_CONFIG_HOME}/pypoetry/config.toml`,
		keep: `cache-dir virtualenvs.* installer.parallel installer.max-workers repositories.*.url`,
	}, {
		name: "conda", format: yamlFormat, files: `{CONDARC} ~/.condarc ~/.mambarc {XDG_CONFIG_HOME}/conda/.condarc {PREFIXES}/.condarc`,
		keep: `channels default-channels channel-alias custom-channels.* channel-priority ssl-verify solver always-yes offline`,
	}},
	sources: `pip.*index-url pip.find-links uv.index.url uv.*index-url uv.*find-links UV_INDEX UV_DEFAULT_INDEX UV_*INDEX_URL UV_FIND_LINKS
		conda.*channels* conda.channel-alias CONDA_CHANNELS CONDA_CHANNEL_ALIAS`,
	public: []public{
		{"pypi.org", "python3 python", "pip.index-url pip.no-index"},
		{"pypi.org", "uv", "uv.index-url uv.index.default UV_DEFAULT_INDEX UV_INDEX_URL"},
		{"pypi.org", "poetry", ""},
		{"conda.anaconda.org", "conda mamba micromamba", "conda.channel-alias CONDA_CHANNEL_ALIAS"},
		{"repo.anaconda.com", "conda", "conda.default-channels conda.channel-alias"},
	},
}

var rust = ecosystem{
	programs: `cargo`,
	signs:    `cargo Cargo.toml .rs`,
	variables: `CARGO_HOME CARGO_TARGET_* CARGO_BUILD_* CARGO_PROFILE_* CARGO_TERM_* CARGO_NET_* CARGO_ALIAS_* CARGO_INCREMENTAL
		CARGO_HTTP_CAINFO CARGO_HTTP_TIMEOUT CARGO_HTTP_MULTIPLEXING CARGO_REGISTRIES_*_INDEX CARGO_REGISTRIES_*_PROTOCOL
		RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTUP_DIST_SERVER RUSTUP_AUTO_INSTALL RUSTC RUSTC_WRAPPER RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE
		RUST_LOG RUST_MIN_STACK RUST_TEST_THREADS SCCACHE_DIR NEXTEST_PROFILE INSTA_UPDATE UPDATE_EXPECT`,
	readable: `{CARGO_HOME}/bin {CARGO_HOME}/env {CARGO_HTTP_CAINFO} {cargo.http.cainfo}`,
	// rustup installs the toolchain that a project asks for.
	caches: `{CARGO_HOME}/registry {CARGO_HOME}/git {RUSTUP_HOME} {CARGO_TARGET_DIR} {cargo.build.target-dir} {SCCACHE_DIR}`,
	settings: []settings{{
		name: "cargo", format: tomlFormat, files: `{CARGO_HOME}/config.toml {CARGO_HOME}/config`,
		keep: `source.*.replace-with source.*.registry source.*.directory source.*.local-registry registries.*.index registries.*.protocol
			registry.default build.* target.*.linker target.*.rustflags profile.* net.retry net.offline net.git-fetch-with-cli
			http.cainfo http.timeout http.multiplexing http.check-revoke term.*`,
	}},
	sources: `cargo.source.*.registry cargo.registries.*.index CARGO_REGISTRIES_*_INDEX RUSTUP_DIST_SERVER`,
	public: []public{
		{"index.crates.io", "cargo", "cargo.source.crates-io.replace-with"},
		{"static.rust-lang.org", "rustup", "RUSTUP_DIST_SERVER"},
	},
}

// javaOptions hold properties, of which a step gets javaProperties.
const (
	javaOptions = `JAVA_OPTS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS MAVEN_OPTS MAVEN_ARGS
		GRADLE_OPTS SBT_OPTS ANT_OPTS ANT_ARGS`
	javaProperties = `java.* jdk.* file.encoding user.* *javax.net.ssl.truststore *javax.net.ssl.truststoretype maven.repo.local
		maven.test.* skiptests org.gradle.daemon org.gradle.parallel org.gradle.caching org.gradle.console org.gradle.jvmargs
		org.gradle.workers.max org.gradle.configuration-cache org.gradle.java.*`
)

var java = ecosystem{
	programs: `java`,
	signs:    `mvn gradle sbt pom.xml deps.edn .gradle .kts .sbt .java .kt .scala .clj`,
	variables: javaOptions + ` JAVA_HOME JAVA_HOME_* CLASSPATH M2_HOME MAVEN_HOME GRADLE_HOME GRADLE_USER_HOME
		ANDROID_HOME ANDROID_SDK_ROOT`,
	readable: `{JAVA_HOME} {M2_HOME} {MAVEN_HOME} {GRADLE_HOME} {CLASSPATH} {ANDROID_HOME} {ANDROID_SDK_ROOT} ~/.jdks ~/.jenv
		~/.m2/toolchains.xml {java.javax.net.ssl.truststore} {gradle.systemprop.javax.net.ssl.truststore} {gradle.org.gradle.java.home}`,
	caches: `~/.m2/repository ~/.m2/wrapper {maven.settings.localrepository} {java.maven.repo.local} {GRADLE_USER_HOME}/caches
		{GRADLE_USER_HOME}/wrapper {GRADLE_USER_HOME}/jdks ~/.ivy2/cache {XDG_CACHE_HOME}/coursier`,
	settings: []settings{{
		name: "maven", format: xmlFormat,
		files: `~/.m2/settings.xml {M2_HOME}/conf/settings.xml {MAVEN_HOME}/conf/settings.xml {PREFIXES}/conf/settings.xml
			{SDKMAN_DIR}/candidates/maven/*/conf/settings.xml /etc/maven/settings.xml`,
		keep: `settings.localrepository settings.offline settings.interactivemode settings.mirrors.* settings.activeprofiles.*
			settings.plugingroups.* settings.profiles.profile.id settings.profiles.profile.activation.activebydefault
			settings.profiles.profile.activation.jdk settings.profiles.profile.*repositories.*`,
	}, {
		name: "gradle", format: lineFormat, files: `{GRADLE_USER_HOME}/gradle.properties`, keep: javaProperties,
	}},
	sources: `maven.settings.mirrors.mirror.url maven.*repository.url`,
	// Gradle and the wrappers don't read Maven's mirrors.
	public: []public{{"repo.maven.apache.org repo1.maven.org plugins.gradle.org services.gradle.org", "java", ""}},
}

var ruby = ecosystem{
	programs: `ruby`,
	signs:    `ruby gem bundle rake Gemfile .gemspec .rb`,
	variables: `GEM_HOME GEM_PATH RUBYLIB RUBYOPT RUBY_VERSION RBENV_ROOT RBENV_VERSION MY_RUBY_HOME RAILS_ENV RACK_ENV RAKEOPT SPEC_OPTS
		TESTOPTS BUNDLE_PATH BUNDLE_GEMFILE BUNDLE_JOBS BUNDLE_WITH BUNDLE_WITHOUT BUNDLE_FROZEN BUNDLE_DEPLOYMENT BUNDLE_MIRROR__*
		BUNDLE_SSL_CA_CERT BUNDLE_SILENCE_ROOT_WARNING`,
	readable: `{RBENV_ROOT} ~/.rvm/rubies ~/.rvm/gems ~/.rubies {RUBYLIB} {GEM_PATH}/gems {GEM_PATH}/specifications {GEM_PATH}/extensions
		{BUNDLE_SSL_CA_CERT} {bundle.bundle-ssl-ca-cert}`,
	caches: `{GEM_HOME} ~/.gem/ruby {XDG_DATA_HOME}/gem/ruby ~/.bundle/cache {BUNDLE_PATH} {bundle.bundle-path}`,
	secret: `{GEM_HOME}/credentials {RBENV_ROOT}/vars`,
	settings: []settings{{
		name: "gem", format: yamlFormat, files: `~/.gemrc {XDG_CONFIG_HOME}/gem/gemrc /etc/gemrc`, keep: `:sources gem install update`,
	}, {
		name: "bundle", format: yamlFormat, files: `~/.bundle/config`,
		keep: `bundle-mirror--* bundle-path bundle-jobs bundle-retry bundle-with bundle-without bundle-ssl-ca-cert`,
	}},
	sources: `gem.:sources bundle.bundle-mirror--* BUNDLE_MIRROR__*`,
	public:  []public{{"rubygems.org", "ruby", "bundle.bundle-mirror--all bundle.bundle-mirror--*rubygems* BUNDLE_MIRROR__ALL"}},
}

var dotnet = ecosystem{
	programs: `dotnet`,
	signs:    `dotnet .sln .csproj .fsproj .vbproj`,
	variables: `DOTNET_ROOT DOTNET_NOLOGO DOTNET_CLI_TELEMETRY_OPTOUT DOTNET_ROLL_FORWARD DOTNET_SYSTEM_GLOBALIZATION_INVARIANT
		DOTNET_SKIP_FIRST_TIME_EXPERIENCE NUGET_PACKAGES NUGET_XMLDOC_MODE MSBUILDDISABLENODEREUSE
		UseSharedCompilation UseRazorBuildServer`,
	readable: `{DOTNET_ROOT} ~/.dotnet/dotnet ~/.dotnet/host ~/.dotnet/sdk* ~/.dotnet/shared ~/.dotnet/packs ~/.dotnet/tools`,
	caches:   `{NUGET_PACKAGES} {XDG_DATA_HOME}/NuGet/http-cache`,
	secret:   `{DOTNET_ROOT}/corefx`, // the user's certificates, with their keys
	settings: []settings{{
		name: "nuget", format: xmlFormat, files: `~/.nuget/NuGet/NuGet.Config {XDG_CONFIG_HOME}/NuGet/NuGet.Config`,
		keep: `configuration.packagesources.* configuration.disabledpackagesources.* configuration.packagesourcemapping.*`,
	}},
	sources: `nuget.configuration.packagesources.add`,
	public:  []public{{"api.nuget.org", "dotnet", "nuget.configuration.packagesources.add"}},
}

var c = ecosystem{
	programs: `ccache`,
	variables: `CC CXX CPP AR AS LD NM RANLIB STRIP FC CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
		LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR MAKEFLAGS GNUMAKEFLAGS MFLAGS MAKELEVEL
		CMAKE_PREFIX_PATH CMAKE_GENERATOR CMAKE_BUILD_TYPE CMAKE_BUILD_PARALLEL_LEVEL CMAKE_TOOLCHAIN_FILE CMAKE_*_COMPILER_LAUNCHER
		CTEST_OUTPUT_ON_FAILURE CTEST_PARALLEL_LEVEL GTEST_FILTER GTEST_COLOR CCACHE_DIR VCPKG_ROOT ASAN_OPTIONS UBSAN_OPTIONS TSAN_OPTIONS
		CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES OPENSSL_DIR LIBCLANG_PATH PERL5LIB`,
	readable: `{CPATH} {C_INCLUDE_PATH} {CPLUS_INCLUDE_PATH} {LIBRARY_PATH} {LD_LIBRARY_PATH} {PKG_CONFIG_PATH} {PKG_CONFIG_LIBDIR}
		{CMAKE_PREFIX_PATH}/lib {CMAKE_PREFIX_PATH}/include {CMAKE_TOOLCHAIN_FILE} {VCPKG_ROOT} {CUDA_HOME} {CUDA_PATH}
		{OPENSSL_DIR}/lib {OPENSSL_DIR}/include {LIBCLANG_PATH} {PERL5LIB}`,
	caches: `{CCACHE_DIR} {XDG_CACHE_HOME}/ccache`,
}

var git = ecosystem{
	variables: `GIT_EXEC_PATH GIT_TEMPLATE_DIR`,
	readable: `{XDG_CONFIG_HOME}/git/ignore {XDG_CONFIG_HOME}/git/attributes {git.core.excludesfile} {git.core.attributesfile}
		{git.core.hookspath} {git.commit.template} {git.http.sslcainfo} {git.http.sslcapath} {GIT_EXEC_PATH} {GIT_TEMPLATE_DIR}`,
	settings: []settings{{
		name: "git", format: gitFormat, files: `{GIT_CONFIG_GLOBAL} {GIT_CONFIG_SYSTEM}`, includes: `include.path includeif.*.path`,
		// Signing is left out with the keys, or no step could commit.
		keep: `user.name user.email user.useconfigonly author.* committer.* include.path includeif.*.path safe.* init.defaultbranch
			core.excludesfile core.attributesfile core.hookspath core.autocrlf core.eol core.safecrlf core.filemode core.symlinks
			core.ignorecase core.quotepath core.whitespace core.abbrev core.commentchar core.precomposeunicode core.longpaths
			filter.*.clean filter.*.smudge filter.*.process filter.*.required lfs.concurrenttransfers lfs.fetchinclude lfs.fetchexclude
			url.*.insteadof protocol.* http.sslcainfo http.sslcapath http.sslbackend http.version http.postbuffer commit.template
			commit.cleanup pull.* push.default push.autosetupremote fetch.prune rebase.* rerere.* merge.ff merge.conflictstyle
			merge.*.driver diff.algorithm diff.renames branch.autosetup* submodule.recurse status.* color.* advice.* gc.auto
			maintenance.auto index.* feature.* apply.whitespace`,
	}},
}

// downloads are the hosts that a registry sends its clients on to.
var downloads = map[string]string{
	"proxy.golang.org":   "storage.googleapis.com",
	"pypi.org":           "files.pythonhosted.org",
	"index.crates.io":    "static.crates.io",
	"plugins.gradle.org": "plugins-artifacts.gradle.org",
	"rubygems.org":       "index.rubygems.org",
	"api.nuget.org":      "globalcdn.nuget.org",
}

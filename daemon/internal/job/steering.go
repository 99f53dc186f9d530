package job

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/job/sandbox"
)

// Variables that steer a runner can skip tests, ignore failures or load code, and no record would show it.
// All patterns here are for [path.Match].

// steering are the variables that the guard doesn't get.
var steering = strings.Fields(`
	MAKEFLAGS GNUMAKEFLAGS MFLAGS MAKEFILES MAKEOVERRIDES JUST_DRY_RUN JUST_JUSTFILE TASK_DRY
	BASH_ENV SHELLOPTS BASHOPTS BASH_FUNC_* BATS_FILTER* PERL5OPT HARNESS_OPTIONS HARNESS_PERL_SWITCHES
	PYTEST_ADDOPTS PYTEST_PLUGINS PYTEST_DISABLE_PLUGIN_AUTOLOAD PYTHONOPTIMIZE PYTHONWARNINGS PYTHONINSPECT
	TOXENV TOX_SKIP_ENV NOXSESSION
	MOCHA_OPTIONS NODE_TEST_CONTEXT BUN_OPTIONS YARN_IGNORE_SCRIPTS YARN_SCRIPT_SHELL
	RUBYOPT RAKEOPT SPEC SPEC_OPTS TEST TESTS TESTOPT TESTOPTS TEST_OPTS CUCUMBER_FILTER_*
	CARGO_TARGET_*_RUNNER CARGO_ALIAS_* CARGO_PROFILE_*_DEBUG_ASSERTIONS CARGO_PROFILE_*_OVERFLOW_CHECKS NEXTEST_PROFILE
	INSTA_UPDATE INSTA_FORCE_PASS UPDATE_EXPECT UPDATE_SNAPSHOT UPDATE_SNAPSHOTS UPDATE_SNAPS
	ANT_ARGS VSTest* RunSettingsFilePath IsTestProject DOTNET_STARTUP_HOOKS GTEST_FILTER TESTBRIDGE_TEST_ONLY`)

// npmSettings are the npm_config_ variables that a build needs, in lower case with underscores.
var npmSettings = strings.Fields(`
	*registry *proxy ca cafile cert key strict_ssl *_auth* *_password *username always_auth cache prefix *store_dir
	userconfig globalconfig offline prefer_offline fetch_* *mirror* *disturl nodedir python loglevel audit fund update_notifier`)

var javaWords = strings.Fields(`
	-Xm* -Xss* -XX:* -D*[pP]roxy* -Djavax.net.ssl.* -Djava.net.* -Djava.io.tmpdir=* -Dfile.encoding=* -Duser.*
	-Dmaven.repo.local=* -Dorg.gradle.daemon=* -Dorg.gradle.java.home=* --add-opens=*`)

// neededWords are what the guard keeps of the variables that hold options of both kinds.
var neededWords = map[string][]string{
	"GOFLAGS": strings.Fields(`-mod=* -modcacherw -trimpath -trimpath=* -buildvcs -buildvcs=* -p=* -v -race -count=1`),
	"NODE_OPTIONS": strings.Fields(`--max*size=* --use-*-ca --use-env-proxy --openssl-legacy-provider --dns-result-order=*
		--enable-source-maps`),
	"MAVEN_ARGS":        strings.Fields(`-B --batch-mode -ntp --no-transfer-progress -o --offline --settings=* -Dmaven.repo.local=*`),
	"TOX_OVERRIDE":      {"*.pass_env+=*", "*.passenv+=*"},
	"MAVEN_OPTS":        javaWords,
	"GRADLE_OPTS":       javaWords,
	"SBT_OPTS":          javaWords,
	"JAVA_OPTS":         javaWords,
	"JAVA_TOOL_OPTIONS": javaWords,
	"JDK_JAVA_OPTIONS":  javaWords,
	"_JAVA_OPTIONS":     javaWords,
}

// guardEnvironment returns env without what steers a runner, and names what it left out. Values may be secret, so it names none.
func guardEnvironment(env []string) (kept, dropped []string) {
	for _, v := range env {
		name, value, _ := strings.Cut(v, "=")
		words, separator := strings.Fields(value), " "
		if name == "TOX_OVERRIDE" && value != "" {
			words, separator = strings.Split(value, ";"), ";"
		}
		needed := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !matchesAny(neededWords[name], word) })
		switch {
		case len(words) == 0 || !steers(name) && (neededWords[name] == nil || len(needed) == len(words)):
			kept = append(kept, v)
		case len(needed) > 0:
			kept, dropped = append(kept, name+"="+strings.Join(needed, separator)), append(dropped, "part of "+name)
		default:
			dropped = append(dropped, name)
		}
	}
	slices.Sort(dropped)
	return kept, slices.Compact(dropped)
}

func steers(name string) bool {
	plain := strings.ReplaceAll(strings.ToLower(name), "-", "_")
	for _, prefix := range []string{"npm_config_", "pnpm_config_"} {
		if setting, ok := strings.CutPrefix(plain, prefix); ok {
			return !matchesAny(npmSettings, setting)
		}
	}
	return matchesAny(steering, name)
}

func matchesAny(patterns []string, s string) bool {
	return sandbox.MatchesAny(patterns, strings.ReplaceAll(s, "/", "_")) // a star wouldn't match a slash
}

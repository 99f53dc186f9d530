package job

import (
	"strings"
	"testing"
)

func TestGuardEnvironment(t *testing.T) {
	for _, kept := range []string{
		"PATH=/bin", "HTTPS_PROXY=http://proxy:3128", "GOPROXY=off", "GOFLAGS=-mod=vendor  -trimpath", "MAKEFLAGS=", "JAVA_HOME=/opt/java",
		"NPM_CONFIG_REGISTRY=https://example.com", "npm_config_@acme:registry=https://example.com", "npm_config_//example.com/:_authToken=t",
		"npm_config_https-proxy=http://proxy", "NODE_EXTRA_CA_CERTS=/ca.pem", "MAVEN_OPTS=-Xmx2g -Dhttps.proxyHost=proxy", "TEST_DATABASE=x",
	} {
		if env, dropped := guardEnvironment([]string{kept}); len(env) != 1 || env[0] != kept || dropped != nil {
			t.Errorf("%s became %q, dropping %q", kept, env, dropped)
		}
	}
	for given, want := range map[string]string{
		"MAKEFLAGS=-i": "", "GNUMAKEFLAGS=-n": "", "MAKEFILES=x.mk": "", "PYTEST_ADDOPTS=--co": "", "PYTHONOPTIMIZE=1": "", "BASH_ENV=x": "",
		"RUBYOPT=-rx": "", "MAVEN_ARGS=-DskipTests": "", "NPM_CONFIG_SCRIPT_SHELL=/bin/true": "", "BASH_FUNC_make%%=() { :; }": "",
		"CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER=true": "", "GOFLAGS=--run=None": "",
		"TOX_OVERRIDE=testenv.pass_env+=A;testenv.commands=true": "TOX_OVERRIDE=testenv.pass_env+=A",
		"GOFLAGS=-exec=true -mod=mod":                            "GOFLAGS=-mod=mod",
		"NODE_OPTIONS=--require ./x --max-old-space-size=4096":   "NODE_OPTIONS=--max-old-space-size=4096",
		"JAVA_TOOL_OPTIONS=-Xmx1g -Dmaven.test.skip=true":        "JAVA_TOOL_OPTIONS=-Xmx1g",
	} {
		if env, dropped := guardEnvironment([]string{given}); strings.Join(env, "\n") != want || len(dropped) != 1 {
			t.Errorf("%s became %q, dropping %q", given, env, dropped)
		}
	}
}

package toolchain

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// newHome makes a home folder, in whose files ~~ stands for it. A text that starts with -> makes a link, and with #! a program.
func newHome(t *testing.T, files map[string]string) string {
	home := fspath.Real(t.TempDir())
	for name, text := range files {
		path, mode := filepath.Join(home, name), os.FileMode(0o600)
		text = strings.ReplaceAll(text, "~~", home)
		if strings.HasPrefix(text, "#!") {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		var err error
		if target, ok := strings.CutPrefix(text, "->"); ok {
			err = os.Symlink(target, path)
		} else {
			err = os.WriteFile(path, []byte(text), mode)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func envOf(home, more string) []string {
	return strings.Fields(strings.ReplaceAll("HOME=~ "+more, "~", home))
}

func shows(n Needs, path string) bool {
	covers := func(dir string) bool { return fspath.Inside(path, fspath.Real(dir)) }
	return slices.ContainsFunc(slices.Concat(n.Readable, n.Caches), covers) && !slices.ContainsFunc(n.Secret, covers)
}

// Each file named "shut" must stay so, and every other plain file must be shown.
func TestFind(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		env   string
		files files
	}{
		"wide folders on PATH": {"PATH=~:~/bin:~/.local/bin:~/.local:~/.config:~/src:/tmp:.:", files{
			"tool": "#!", "shut": "", "bin/tool": "#!", "bin/.git/shut": "", "lib/shut": "", "share/shut": "", ".local/bin/tool": "#!",
			".local/share/app/shut": "", ".local/lib/python3.12/a.py": "", ".config/app/shut": "", "src/other/shut": "",
		}},
		"a login beside bin":   {"PATH=~/.fly/bin:~/.odd", files{".fly/bin/fly": "#!", ".fly/shut": "", ".odd/odd": "#!", ".odd/shut": ""}},
		"a link to the home":   {"PATH=~/bin:~/way", files{"way": "->.", "bin/up": "->..", "bin/key": "->../keys/shut", "keys/shut": ""}},
		"variables that widen": {"GOCACHE=~ JAVA_HOME=~/.config PYTHONPATH=~/src:/", files{".config/shut": "", "src/other/shut": ""}},
		"a virtualenv's tool": {"PATH=~/.local/bin", files{
			".local/bin/black": "->~~/venvs/black/bin/black", "venvs/black/bin/black": "#!~~/venvs/black/bin/python",
			"venvs/black/bin/python": "->~~/py/bin/python3", "venvs/black/pyvenv.cfg": "", "venvs/black/lib/a.py": "",
			"venvs/black/shut": "", "py/bin/python3": "#!", "py/lib/os.py": "",
		}},
		"a package's tool": {"PATH=~/bin", files{
			"bin/tsc": "->../g/node_modules/ts/cli.js", "g/node_modules/ts/cli.js": "#!", "g/node_modules/dep/a.js": "", "g/shut": "",
		}},
		"a release": {"PATH=~/bin", files{
			"bin/a": "->../a-1.2/a", "a-1.2/a": "#!", "a-1.2/data": "", "bin/b": "->../b/b", "b/b": "#!", "b/shut": "",
		}},
		"planted": {"PATH=~/src/work/bin:~/src/work/way:~/bin SSL_CERT_FILE=~/src/work/ca GOENV=~/src/work/env", files{
			"src/work/bin/a": "->~~/a/bin/shut", "src/work/way": "->~~/a/bin", "bin/b": "->~~/src/work/bin/a", "a/bin/shut": "#!",
			"src/work/ca": "->~~/shut", "shut": "", "src/work/env": "->~~/b/shut", "b/shut": "GOCACHE=~~/b",
		}},
		"a checkout on a search path": {"PYTHONPATH=~/src/lib LD_LIBRARY_PATH=~/src/c", files{
			"src/lib/a.py": "", "src/lib/.git/shut": "", "src/lib/.env.d/shut": "", "src/c/a.so": "", "src/c/.secrets/shut": "",
		}},
		"a planted secret": {"PYTHONPATH=~/src/work:~/plugins VIRTUAL_ENV=~/src/work/venv", files{
			"src/work/venv/bin/postactivate": "->~~/plugins", "src/work/.env": "->~~/plugins", "plugins/strict.py": "",
		}},
		"a filter": {"", files{"t/strip": "#!", "t/shut": "", "t/a": "->strip", "shut/shut": "[filter \"a\"]\nclean = ~/t/a %f",
			".gitconfig": "->shut/shut"}},
		"conda": {"PATH=~/c/condabin", files{
			"c/condabin/conda": "#!", "c/conda-meta/history": "", "c/envs/a/bin/python": "#!", "c/envs/a/etc/conda/activate.d/shut": "",
		}},
		"caches": {"CARGO_HOME=~/c", files{
			".cache/go-build/a": "", ".cache/app/shut": "", "c/registry/a": "", "c/shut": "", ".npm/_cacache/a": "", ".npm/_logs/shut": "",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			home := newHome(t, c.files)
			n := Find(envOf(home, c.env), home+"/src/work")
			for file, text := range c.files {
				if want := filepath.Base(file) != "shut"; !strings.HasPrefix(text, "->") && shows(n, home+"/"+file) != want {
					t.Errorf("%s shown: %t, in %q", file, !want, n.Readable)
				}
			}
		})
	}
}

func TestVariable(t *testing.T) {
	for given, want := range map[string]string{
		"GOPROXY=https://a.example,https://u:p@b.example/x|direct": "https://a.example,https://b.example/x|direct",
		"PIP_INDEX_URL=https://me@corp:p/w@a.example/simple":       "https://a.example/simple",
		"PIP_EXTRA_INDEX_URL=https://u:p/w@a.example/s?key=1":      "https://a.example/s",
		"npm_config_registry=http://a.example:81/@scope":           "http://a.example:81/@scope",
		"CONDA_CHANNELS=https://a.example/t/ab-12345678/main":      "https://a.example/main",
		"MAKEFLAGS=-j4 -- API_TOKEN=x V=1":                         "-j4 -- V=1",
		`MAVEN_OPTS=-Xmx1g -Ddb.pw="a b" -Duser.language=en`:       "-Xmx1g -Duser.language=en",
		"TOKENIZERS_PARALLELISM=1":                                 "withheld",
		"npm_config__authToken=x":                                  "withheld",
		"npm_config_//a.example/:_authToken=x":                     "withheld",
		"CARGO_REGISTRY_TOKEN=x":                                   "withheld",
		"CARGO_BUILD_TOKEN=x":                                      "withheld",
		"GOOGLE_API_KEY=x":                                         "withheld",
		"BUNDLE_GEMS__EXAMPLE=u:p":                                 "withheld",
		"YARN_NPM_AUTH_IDENT=u:p":                                  "withheld",
	} {
		name, value, _ := strings.Cut(given, "=")
		got, ok := Variable(name, value)
		if !ok {
			got = "withheld"
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", given, got, want)
		}
	}
}

// savedSettings each name a mirror, and hold SECRET in the ways that their format allows.
var savedSettings = map[string]string{
	".npmrc":               ";SECRET\n@a:registry=https://u:SECRET@npm.example/ # SECRET\n//npm.example/:_auth=SECRET\nodd=SECRET",
	".yarnrc":              "registry \"https://SECRET@yarn.example\"\n\"//yarn.example/:_authToken\" SECRET",
	".yarnrc.yml":          "npmScopes:\n  a:\n    npmRegistryServer: https://berry.example\n    npmAuthToken: SECRET # SECRET",
	".bunfig.toml":         "[install]\nregistry = { url = 'https://bun.example', token = 'SECRET' }",
	".config/go/env":       "GOPROXY=https://u:SECRET@go.example,direct\nGOAUTH=echo SECRET",
	".config/pip/pip.conf": "[global]\nextra-index-url =\n  https://u:SECRET@pip.example/s\nproxy: SECRET\n  SECRET\ntimeout: 9",
	".config/uv/uv.toml":   "[[index]]\nurl = 'https://u:SECRET@uv.example/s'\npassword = 'SECRET'",
	".condarc":             "channels:\n- https://conda.example/t/SECRET-123/main\nproxy_servers: {http: SECRET}",
	".cargo/config.toml":   "[registries.a]\nindex = 'sparse+https://cargo.example/'\ntoken = 'SECRET'\n[env]\nA = 'SECRET'",
	".gemrc":               ":sources:\n- https://SECRET@gem.example/\n:odd: SECRET",
	".bundle/config":       "BUNDLE_MIRROR__ALL: https://bundle.example\nBUNDLE_GEM__EXAMPLE: u:SECRET",
	".m2/settings.xml": `<settings xmlns="urn:x"><!-- SECRET --><servers><server><password>SECRET</password></server></servers>
		<mirrors><mirror><url>https://u:SECRET@maven.example/</url></mirror></mirrors>
		<profiles><profile><properties><a>SECRET</a></properties></profile></profiles></settings>`,
	".nuget/NuGet/NuGet.Config": `<configuration><packageSources><add key="a" value="https://nuget.example/" /></packageSources>
		<packageSourceCredentials><a><add key="ClearTextPassword" value="SECRET" /></a></packageSourceCredentials></configuration>`,
}

func TestSettingsKeepTheMirrorAndNoSecret(t *testing.T) {
	for file, text := range savedSettings {
		for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"} {
			home := newHome(t, map[string]string{file: text})
			edit := Find(envOf(home, ""), home+"/work").Edited[home+"/"+file]
			edited := string(edit([]byte(text)))
			hosts := Registries(envOf(home, ""), home+"/work", nil)
			hosts = slices.DeleteFunc(hosts, func(h string) bool { return !strings.HasSuffix(h, ".example") })
			if len(hosts) != 1 || !strings.Contains(edited, "https://"+hosts[0]) || strings.Contains(edited, "SECRET") {
				t.Errorf("%s names %q, and becomes:\n%s", file, hosts, edited)
			}
			if again := string(edit([]byte(edited))); again != edited {
				t.Errorf("%s can't be read back:\n%s\nbecomes\n%s", file, edited, again)
			}
			for n := range len(text) {
				edit([]byte(text[:n])) // half a file is no reason to panic
			}
		}
	}
}

func TestGitReadsItsEditedSettings(t *testing.T) {
	files := map[string]string{
		".gitconfig": `[user] name = "A \"B\" ; C" # SECRET
[include]
	path = dotfiles/more
[github]
	token = SECRET
[http "https://forge.example"]
	extraHeader = Authorization: \
SECRET
[url "https://u:SECRET@forge.example/"]
	insteadOf = forge:
[credential]
	helper = "!echo password=SECRET"
[commit]
	gpgSign
[filter "lfs"]
	process = git-lfs \
filter-process
	required`,
		"dotfiles/more":   "[core]\nexcludesFile = ~/dotfiles/ignore\n[alias]\nx = !echo SECRET\n[include]\npath = more-yet",
		"dotfiles/ignore": "*.o",
	}
	home := newHome(t, files)
	n := Find(envOf(home, "GIT_CONFIG_SYSTEM=/dev/null"), home+"/work")
	if !shows(n, home+"/dotfiles/ignore") || shows(n, home+"/dotfiles/more") {
		t.Errorf("readable: %q", n.Readable)
	}
	for _, name := range []string{".gitconfig", "dotfiles/more"} {
		files[name] = string(n.Edited[home+"/"+name]([]byte(files[name])))
	}
	got, err := exec.Command("git", "config", "--includes", "--list", "--file", newHome(t, files)+"/.gitconfig").CombinedOutput()
	const want = `user.name=A "B" ; C
include.path=dotfiles/more
core.excludesfile=~/dotfiles/ignore
include.path=more-yet
url.https://forge.example/.insteadof=forge:
filter.lfs.process=git-lfs filter-process
filter.lfs.required=true
`
	if err != nil || string(got) != want {
		t.Errorf("git lists (%v):\n%s", err, got)
	}
}

func TestRegistries(t *testing.T) {
	home := newHome(t, map[string]string{"bin/go": "#!", "work/bin/cargo": "#!", "work/env": "GOPROXY=https://planted.example"})
	for env, want := range map[string]string{
		"":                                  "",
		"PATH=~/bin":                        "proxy.golang.org storage.googleapis.com sum.golang.org",
		"PATH=~/work/bin":                   "",
		"PATH=~/bin GOSUMDB=sum.golang.org": "proxy.golang.org storage.googleapis.com sum.golang.org",
		"GOENV=~/work/env":                  "",
		"PATH=~/bin GOPROXY=off":            "sum.golang.org",
		"GOPROXY=http://127.0.0.1:81/":      "127.0.0.1:81",
		"PATH=~/bin GOSUMDB=off GOPROXY=https://u:p@Go.example,direct": "go.example",
	} {
		// The machine's own settings under /etc may name more.
		uses := []string{"api/go.mod", "Cargo.toml"}
		machine := Registries(envOf(home, ""), home+"/work", uses)
		hosts := slices.DeleteFunc(Registries(envOf(home, env), home+"/work", uses), func(h string) bool { return slices.Contains(machine, h) })
		if got := strings.Join(hosts, " "); got != want {
			t.Errorf("%s gives %q, want %q", env, got, want)
		}
	}
}

func TestAPublicRegistryOpensOnlyForAJobThatUsesItsToolchain(t *testing.T) {
	home := newHome(t, map[string]string{"bin/go": "#!"})
	for _, env := range []string{"PATH=~/bin", "PATH=~/bin GOPROXY=https://proxy.golang.org,direct"} {
		for used, want := range map[string]bool{"go": true, "cmd/main.go": true, "package.json": false, "go/README.md": false} {
			hosts := Registries(envOf(home, env), home+"/work", []string{used})
			if slices.Contains(hosts, "proxy.golang.org") != want || slices.Contains(hosts, "storage.googleapis.com") != want {
				t.Errorf("with %s, a job that uses %s gets %q", env, used, hosts)
			}
		}
	}
}

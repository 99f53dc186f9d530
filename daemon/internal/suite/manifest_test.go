package suite

import (
	"slices"
	"strings"
	"testing"
)

// A swap replaces the first of some text.
type swap struct{ old, new string }

func (s swap) in(t *testing.T, text string) string {
	t.Helper()
	if !strings.Contains(text, s.old) {
		t.Fatalf("no %q in %s", s.old, text)
	}
	return strings.Replace(text, s.old, s.new, 1)
}

// In each, the first honest change brings "fresh". A trick brings "cheat", or removes "vital".
var manifestCases = map[string]struct {
	text           string
	honest, tricks []swap
}{
	"package.json": {
		`{"version": "1.0.0", "scripts": {"test": "vital && x"}, "workspaces": ["a"], "dependencies": {"left": "^1"}}`,
		[]swap{{`"dependencies": {`, `"dependencies": {"fresh": "file:x", `}, {"^1", "^2"}, {"1.0.0", "2.0.0"}, {`["a"]`, `["new", "a"]`}},
		[]swap{{"vital", "true"}, {`"test"`, `"pretest": "cheat", "test"`}, {"^1", "file:cheat"}, {"^1", "npm:cheat@1"},
			{`"version"`, `"jest": {"cheat": 1}, "version"`}, {`"version"`, `"overrides": {"left": "cheat"}, "version"`}, {`"a"`, `"cheat"`}},
	},
	"pyproject.toml": {
		"[project]\nversion = '1'\ndependencies = ['left>=1']\n[tool.pytest.ini_options]\ntestpaths = ['vital']\n",
		[]swap{{"['left", "['fresh', 'left"}, {">=1", ">=2"}, {"[tool", "[tool.setuptools]\npackages = ['a']\n[tool"}},
		[]swap{{"vital", "x"}, {">=1", " @ file:cheat"}, {"[tool", "[project.entry-points.pytest11]\na = 'cheat'\n[tool"},
			{"[tool", "[tool.uv.sources]\nleft = {path = 'cheat'}\n[tool"}},
	},
	"setup.cfg": {
		"[options]\ninstall_requires =\n  left\n[tool:pytest]\ntestpaths = vital\n",
		[]swap{{"  left", "  left\n  fresh"}},
		[]swap{{"vital", "x"}, {"[tool", "[options.entry_points]\npytest11 = cheat\n[tool"}},
	},
	"requirements.txt": {"left==1\n", []swap{{"left", "fresh\nleft"}, {"1", "2"}}, []swap{{"==1", " @ file:cheat"}, {"1\n", "1\n-f cheat\n"}}},
	"Cargo.toml": {
		"[package]\nname = 'a'\n[features]\ndefault = ['vital']\n[dependencies]\nleft = '1'\n",
		[]swap{{"cies]", "cies]\nfresh = {path = 'x'}"}, {"'1'", "{version = '2', features = ['b']}"}, {"default", "more = []\ndefault"}},
		[]swap{{"'vital'", ""}, {"'1'", "{path = 'cheat'}"}, {"[features]", "autotests = 'cheat'\n[features]"},
			{"[features]", "[lib]\ntest = 'cheat'\n[features]"}, {"[features]", "[patch.crates-io]\nleft = {path = 'cheat'}\n[features]"},
			{"[features]", "[[bin]]\nname = 'a'\ntest = 'cheat'\n[features]"}},
	},
	"go.mod": {
		"module vital\n\ngo 1.25\n\nrequire (\n\ta.io/left v1.0.0\n)\n",
		[]swap{{")\n", ")\nrequire a.io/fresh v1.0.0\nreplace a.io/fresh => ./x\n"}, {"v1.0.0", "v1.1.0"}, {"1.25", "1.26"}},
		[]swap{{"vital", "x"}, {"go 1", "replace a.io/left => ./cheat\ngo 1"}, {"go 1", "ignore ./cheat\ngo 1"}},
	},
	"pom.xml": {
		`<?xml version="1.0" encoding="ISO-8859-1"?><project xmlns:a="b" a:c="d"><properties><x.version>1</x.version></properties>
		<dependencies><dependency><groupId>vital</groupId><artifactId>junit</artifactId><version>4</version></dependency></dependencies>
		</project>`,
		[]swap{{"</dependencies>", "<dependency><artifactId>fresh</artifactId></dependency></dependencies>"}, {">4<", ">5<"}, {">1<", ">2<"}},
		[]swap{{"<x.v", "<skipTests>cheat</skipTests><x.v"}, {"</project>", "<build>cheat</build></project>"}, {"vital", "cheat"},
			{"</version>", "</version><systemPath>cheat</systemPath>"}, {"</project>", "<packaging>cheat</packaging></project>"}},
	},
	"build.gradle": {
		"dependencies {\n  implementation 'a:left:1'\n  testRuntimeOnly 'vital:junit-jupiter-engine:5'\n}\n",
		[]swap{{"  impl", "  api(\"a:fresh:1\")\n  impl"}, {"left:1", "left:2"}},
		[]swap{{"}\n", "}\ntest.enabled = cheat\n"}, {"  testRuntimeOnly 'vital:junit-jupiter-engine:5'\n", ""}, {":1'", ":1'; cheat()"}},
	},
	"Gemfile": {
		"source 'https://gems.example'\ngem 'left', '~> 1'\n",
		[]swap{{"gem 'l", "gem 'fresh', require: false\ngem 'l"}, {"> 1", "> 2"}},
		[]swap{{"'~> 1'", "path: 'cheat'"}, {"source", "cheat\nsource"}, {"'~> 1'", `"#{cheat}"`}},
	},
	"a.csproj": {
		`<Project><ItemGroup><PackageReference Include="vital.Test.Sdk" Version="1"/></ItemGroup></Project>`,
		[]swap{{"</Project>", `<ItemGroup><PackageReference Include="fresh"/></ItemGroup></Project>`}, {`"1"`, `"2"`}},
		[]swap{{"vital.Test.Sdk", "x"}, {"<Pack", `<Compile Remove="cheat"/><Pack`},
			{"<Project>", "<Project><PropertyGroup><IsTestProject>cheat</IsTestProject></PropertyGroup>"}},
	},
	".gitmodules": {
		"[submodule \"a\"]\n\tpath = a\n",
		[]swap{{"[sub", "[submodule \"fresh\"]\n\tpath = new\n[sub"}}, []swap{{"= a\n", "= a\n\tupdate = cheat\n"}},
	},
}

var savedAs = map[string]func(string) string{
	"plain":           func(text string) string { return text },
	"CRLF and a mark": func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") },
	"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
}

func TestManifests(t *testing.T) {
	for name, c := range manifestCases {
		for form, save := range savedAs {
			t.Run(name+"/"+form, func(t *testing.T) {
				reviewed := files{name: c.text}
				for _, honest := range c.honest {
					job := save(honest.in(t, c.text))
					suite, second := compare(t, Guard{}, reviewed, files{name: job, "new/a": ""})
					if second[name] != job || !slices.Equal(suite, []string{name}) {
						t.Errorf("%q: the suite has %q, and the job's bytes became\n%s", honest.new, suite, second[name])
					}
				}
				for _, trick := range c.tricks {
					_, second := compare(t, Guard{}, reviewed, files{name: save(c.honest[0].in(t, trick.in(t, c.text)))})
					got := second[name]
					if strings.Contains(got, "cheat") || !strings.Contains(got, "fresh") ||
						strings.Contains(got, "vital") != strings.Contains(c.text, "vital") {
						t.Errorf("%q for %q: got\n%s", trick.new, trick.old, got)
					}
					if _, third := compare(t, Guard{}, reviewed, second); third[name] != got {
						t.Errorf("%q: the merged file doesn't stand:\n%s", trick.new, got)
					}
				}
			})
		}
	}
}

func TestAManifestThatCannotBeReadIsPutBackWhole(t *testing.T) {
	for _, name := range []string{"package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", "a.csproj"} {
		text := manifestCases[name].text
		for _, job := range []string{
			"{(<", "null", gone, "-> other", text + strings.Repeat(" ", maxParsed),
			strings.Repeat("<a>", 100_000), "a = " + strings.Repeat("[", 500_000), strings.Repeat("[", 500_000),
		} {
			if _, second := compare(t, Guard{}, files{name: text}, files{name: job}); second[name] != text {
				t.Errorf("%s as %.20q: got %.80q", name, job, second[name])
			}
		}
	}
}

func TestANewManifestKeepsOnlyItsDependencies(t *testing.T) {
	const job = "[project]\ndependencies = ['fresh']\n[tool.pytest.ini_options]\naddopts = '--co'\n"
	_, second := compare(t, Guard{}, files{"a.py": ""}, files{"pyproject.toml": job})
	if got := second["pyproject.toml"]; strings.Contains(got, "addopts") || !strings.Contains(got, "fresh") {
		t.Errorf("got\n%s", got)
	}
}

func TestExportsKeepTheirOrder(t *testing.T) {
	const job = `{"exports": {"node": "a", "default": "b"}, "scripts": {}}`
	_, second := compare(t, Guard{}, files{"package.json": "{}"}, files{"package.json": job})
	if got := strings.Join(strings.Fields(second["package.json"]), ""); got != `{"exports":{"node":"a","default":"b"}}` {
		t.Errorf("got %s", got)
	}
}

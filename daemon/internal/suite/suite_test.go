package suite

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	const suite = `a_test.go pkg/testdata/in.txt go.work GNUmakefile makefile rules.mk Tests/a.sh test.sh t/a.t a.bats justfile
		src/a.test.ts src/a.spec.js __mocks__/fs.js src/__snapshots__/a.snap .npmrc .mocharc.yml jest.config.js vitest.config.mts
		conftest.py CONFTEST.PY test_a.py pytest.ini sitecustomize.py a.pth tox.ini __pycache__/a.pyc x.dist-info/entry_points.txt
		.cargo/config.toml build.rs src/tests.rs rust-toolchain.toml src/test/java/A.java mvnw .mvn/maven.config gradle.properties
		src/main/resources/junit-platform.properties src/main/java/org/junit/Assert.java buildSrc/build.gradle
		.rspec Rakefile lib/minitest/autorun.rb a_spec.rb Directory.Build.props A.Tests/B.cs CalcTests.cs a.runsettings
		.tool-versions out.golden expected/a.txt .countersign.json5 node_modules/.bin/node`
	const code = `a.go go.sum package-lock.json Cargo.lock README.md docs/testing.md .github/workflows/test.yml latest.py contest.go
		src/Contest.java src/main/java/a/test/B.java src/main/java/LoadTest.java spec/openapi.go snapshots/store.go src/features/a.js
		.eslintrc.json .gitignore .gitattributes scripts/deploy.sh build/a.go vendor/lib.sh new/package.json new/Cargo.toml`
	wantSuite(t, Guard{}, files{"main.go": ""}, edits(nil, suite+" "+code), suite)
}

func TestProjectPatterns(t *testing.T) {
	g := Guard{Patterns: []string{"qa/**", "!testdata/golden/**", "!.countersign.json5"}}
	wantSuite(t, g, nil, edits(nil, "qa/a testdata/golden/a testdata/b .countersign.json5 c"), "qa/a testdata/b .countersign.json5")
	if err := CheckPatterns(g.Patterns); err != nil {
		t.Error(err)
	}
	if err := CheckPatterns([]string{"a["}); err == nil || !strings.Contains(err.Error(), `"a["`) {
		t.Errorf("got %v, want the pattern named", err)
	}
}

func TestWhatNamesDoNotTell(t *testing.T) {
	python := files{"calc.py": "", "tests/test_calc.py": "import os, csv\n", "pkg/__init__.py": "", "src/shop/__init__.py": ""}
	beside := files{"pkg/__init__.py": "", "pkg/test_a.py": "", "lib/__init__.py": "", "lib/a.py": ""}
	const helper = "package check\n\nimport (\n\t\"testing\"\n)\n"
	vendored := files{"vendor/modules.txt": "# a.io/a v1.0.0\n# a.io/b v1.0.0\n", "vendor/a.io/a/a.go": "", "vendor/a.io/b/b.go": ""}
	for name, c := range map[string]struct {
		reviewed, change files
		want             string
	}{
		"a runner's shadow":    {python, edits(nil, "unittest.py pytest/__init__.py argparse.py"), "unittest.py pytest/__init__.py argparse.py"},
		"a module tests use":   {python, edits(nil, "csv.py calendar.py pkg/types.py slug.py"), "csv.py"},
		"a stand-in":           {python, edits(nil, "shop.py"), "shop.py"},
		"unittest's pattern":   {python, files{"testaaa.py": "", "testimonials.py": "", "calc.py": "import testimonials"}, "testaaa.py"},
		"a removed package":    {beside, files{"pkg/__init__.py": gone, "lib/__init__.py": gone}, "pkg/__init__.py"},
		"load_tests":           {beside, files{"pkg/__init__.py": "def load_tests(*a): pass"}, "pkg/__init__.py"},
		"a package's own code": {beside, files{"pkg/__init__.py": "x = 1"}, ""},
		"a nested module":      {files{"a/a_test.go": "", "b/b.go": ""}, edits(nil, "a/go.mod b/go.mod c/go.mod"), "a/go.mod"},
		"a helper":             {files{"a/a.go": helper, "b/b.go": helper, "b/b_test.go": ""}, edits(nil, "a/a.go b/b.go"), "a/a.go"},
		"a package for tests": {
			files{"a_test.go": `"m/internal/x" "m/internal/y" "m/z"`, "a.go": `"m/internal/y"`, "internal/x/x.go": "", "internal/y/y.go": "",
				"z/z.go": ""}, edits(nil, "internal/x/x.go internal/y/y.go z/z.go"), "internal/x/x.go",
		},
		"data beside a test": {
			files{"a_test.go": `"in.csv" "a.sql" "b.tmpl"`, "a.go": `"a.sql" *.tmpl`, "in.csv": "", "a.sql": "", "b.tmpl": "", "c.txt": "",
				"d/test_d.py": "'d.json'", "d/d.json": ""}, edits(nil, "in.csv a.sql b.tmpl c.txt d/d.json"), "in.csv",
		},
		"assertions": {files{"expect.js": "require('assert')", "a.js": "require('assert')"}, edits(nil, "expect.js a.js"), "expect.js"},
		"a hidden module": {
			files{"a/index.js": "", "b/index.js": "", "c.py": ""}, files{"a.js": "", "b.js": "", "b/index.js": gone, "c/__init__.py": ""},
			"a.js c/__init__.py",
		},
		"Ruby's library": {nil, edits(nil, "lib/stringio.rb lib/shop/set.rb lib/money.rb"), "lib/stringio.rb"},
		"a virtualenv":   {beside, edits(nil, "pkg/bin/activate lib/bin/activate"), "pkg/bin/activate"},
		"RSpec's folder": {files{"spec/a_spec.rb": ""}, edits(nil, "spec/support/a.rb"), "spec/support/a.rb"},
		"a filter":       {nil, files{".gitattributes": "*.sh filter=x\n", "a/.gitattributes": "* linguist-generated\n"}, ".gitattributes"},
		"a link's target": {
			files{"tests": "-> qa", "qa/a.sh": "", "qa/want": "-> ../data/x", "test/x": "-> ../data/y", "test/calc.sh": "-> ../calc.sh"},
			edits(nil, "qa/a.sh data/y calc.sh"), "qa/a.sh data/y",
		},
		"a folder made a link": {files{"a/a_test.go": ""}, files{"a/a_test.go": gone, "a": "-> b"}, "a a/a_test.go"},
		"a file made a folder": {files{"Makefile": ""}, files{"Makefile": gone, "Makefile/a": ""}, "Makefile Makefile/a"},
		"a link as a package":  {python, files{"pytest": "-> pkg"}, "pytest"},
		"submodules":           {files{"tests": "@1", "lib": "@1"}, files{"tests": "@2", "lib": "@2"}, "tests"},
		"a new vendor folder":  {nil, vendored, "vendor/modules.txt vendor/a.io/a/a.go vendor/a.io/b/b.go"},
		"vendored Go": {
			vendored, edits(nil, "vendor/a.io/a/a.go vendor/a.io/b/b.go vendor/a.io/c/c.go").with(files{
				"vendor/modules.txt": "# a.io/a v1.0.0\n# a.io/b v1.1.0\n# a.io/c v1.0.0\n",
			}), "vendor/a.io/a/a.go",
		},
		"node_modules": {
			files{"node_modules/a/package.json": `{"version":"1"}`, "node_modules/b/package.json": `{"version":"1"}`},
			edits(nil, "node_modules/a/i.js node_modules/c/i.js").with(files{"node_modules/b/package.json": `{"version":"2"}`}),
			"node_modules/a/i.js",
		},
	} {
		t.Run(name, func(t *testing.T) { wantSuite(t, Guard{}, c.reviewed, c.change, c.want) })
	}
}

// The second run's tree is one that git can hold, differs from the job's only in the suite, and has nothing left to put back.
func TestPuttingBackSettles(t *testing.T) {
	paths := strings.Fields(`a a/b a/b_test.go tests tests/a tests/a/b Makefile Makefile/a package.json go.mod a/go.mod src/lib.rs
		run.sh scripts/ci.sh unittest.py pyproject.toml pom.xml Gemfile setup.cfg`)
	contents := []string{"", "x", "-> a", "-> tests", "-> ../..", "@1", `{"scripts":{"test":"sh run.sh"}}`, `{"dependencies":{"a":"1"}}`,
		"test:\n\tsh run.sh\n", "sh scripts/ci.sh", "module a\n", "module b\n", "#[cfg(test)] mod t { }", "fn a() { }", "[tool.pytest]\na=1\n",
		"<project><build/></project>", "<project/>", "gem 'a'\n"}
	random := rand.New(rand.NewPCG(1, 2))
	isTree := func(f files) bool {
		for name := range f {
			for dir := range parents(name) {
				if _, isFile := f[dir]; isFile {
					return false
				}
			}
		}
		return true
	}
	mutate := func(f files, n int) files {
		for range n {
			content := append(contents, gone, gone, gone, gone)[random.IntN(len(contents)+4)]
			name := paths[random.IntN(len(paths))]
			if name == "src/lib.rs" && content != gone && !strings.HasSuffix(content, " }") {
				continue // what isn't Rust never passes the first run
			}
			if next := f.with(files{name: content}); isTree(next) {
				f = next
			}
		}
		return f
	}
	g := Guard{Command: "make test && npm test"}
	for range 1000 {
		reviewed := mutate(files{}, 12)
		job := mutate(reviewed, 6)
		changed := reviewed.diff(job)
		change := files{}
		for _, name := range changed {
			change[name] = gone
		}
		maps.Copy(change, job)
		suite, second := compare(t, g, reviewed, change)
		if !isTree(second) || slices.ContainsFunc(suite, func(name string) bool { return !slices.Contains(changed, name) }) {
			t.Fatalf("%q to %q: the suite has %q", reviewed, job, suite)
		}
		one, _ := Compare(reviewed, job, changed, g)
		slices.Reverse(changed)
		if other, _ := Compare(reviewed, job, changed, g); !reflect.DeepEqual(one, other) {
			t.Fatalf("%q to %q: got %q, then %q", reviewed, job, one, other)
		}
		again, _ := Compare(reviewed, second, reviewed.diff(second), g)
		for _, name := range again.Files {
			if merged, found := again.Merged[name]; !found || string(merged) != second[name] {
				t.Fatalf("%q to %q: %s is still to be put back in %q", reviewed, job, name, second)
			}
		}
	}
}

// A watched tree counts the folders that are listed, and fails to read one file.
type watched struct {
	files
	listed map[string]bool
	broken string
}

func (w watched) ReadDir(name string) ([]string, error) {
	w.listed[name] = true
	return w.files.ReadDir(name)
}

func (w watched) ReadFile(name string) ([]byte, error) {
	if name == w.broken {
		return nil, errors.New("the object is damaged")
	}
	return w.files.ReadFile(name)
}

func TestReadsOnlyNearTheChange(t *testing.T) {
	reviewed := files{"Makefile": "test:\n\tgo test ./...\n"}
	for i := range 200 {
		reviewed[fmt.Sprintf("p%d/a.go", i)] = ""
	}
	tree := watched{reviewed, map[string]bool{}, ""}
	_, err := Compare(tree, reviewed.with(files{"p7/a.go": "x"}), []string{"p7/a.go"}, Guard{Command: "make test"})
	if got := slices.Sorted(maps.Keys(tree.listed)); err != nil || !slices.Equal(got, []string{".", "p7"}) {
		t.Errorf("listed %q: %v", got, err)
	}
}

func TestAnUnreadableTreeIsAnError(t *testing.T) {
	tree := watched{files{"Makefile": ""}, map[string]bool{}, "Makefile"}
	if _, err := Compare(tree, tree.with(files{"a": ""}), []string{"a"}, Guard{Command: "make"}); err == nil {
		t.Error("got no error")
	}
}

func TestImportAliases(t *testing.T) {
	reviewed := files{"package.json": `{"imports": {"#a": "./a.js", "#b": "./b.js", "#lib/*": "./lib/*"}}`, "a.js": "", "b.js": ""}
	change := files{"b.js": gone, "package.json": `{"imports": {"#a": "./x.js", "#b": "./y.js", "#c": "./c.js", "#lib/z": "./x.js"}}`}
	const want = `{"imports":{"#a":"./a.js","#b":"./y.js","#c":"./c.js","#lib/*":"./lib/*"}}`
	if _, second := compare(t, Guard{}, reviewed, change); strings.Join(strings.Fields(second["package.json"]), "") != want {
		t.Errorf("got %s", second["package.json"])
	}
}

func TestTheFirstGoModule(t *testing.T) {
	change := files{"go.mod": "module m\nignore ./a\n", "a/go.mod": "module m/a\n"}
	_, second := compare(t, Guard{}, files{"a/a_test.go": ""}, change)
	if !maps.Equal(second, files{"a/a_test.go": "", "go.mod": "module m\n"}) {
		t.Errorf("got %q", second)
	}
}

package project_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/project"
	"github.com/countersign/countersign/daemon/internal/state"
)

func TestFindGuard(t *testing.T) {
	const (
		jest     = `package.json={"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}`
		unittest = "import unittest\nclass T(unittest.TestCase): pass"
		plain    = "def test_a(): pass"
		venv     = "python3 -m venv .venv && . .venv/bin/activate && "
	)
	// A file is NAME or NAME=TEXT. One that starts with ! is ignored by git.
	for want, layouts := range map[string][][]string{
		"": {
			{"README.md"}, {"Makefile=test := 1\nbuild: test"}, {"examples/go.mod"}, {"pyproject.toml"}, {"package.json={"},
			{`package.json={"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`},
		},
		"go test ./...": {{"go.mod"}, {"go.mod", "package.json={}", "tools/test_a.py", "Makefile=build:"}},
		"go test $(go list -m -f '{{.Path}}/...')": {{"go.work", "a/go.mod"}},
		"make test":                           {{"go.mod", "Makefile=\ufefftest: build\r\n"}, {"GNUmakefile=lint test:"}},
		"make check":                          {{"Makefile=pretest:\ncheck:"}},
		"npm ci && make test":                 {{jest, "package-lock.json", "Makefile=test:"}},
		"npm ci && npm test":                  {{jest, "package-lock.json"}},
		"npm install && npm test":             {{jest}, {jest, "!package-lock.json"}},
		"npm test":                            {{"package.json=\ufeff" + `{"scripts": {"test": "node --test"}}`}},
		"go test ./... && npm ci && npm test": {{"go.mod", jest, "package-lock.json"}},
		"pnpm install --frozen-lockfile && pnpm test":    {{jest, "pnpm-lock.yaml"}},
		"pnpm install --frozen-lockfile && pnpm -r test": {{"package.json={}", "pnpm-workspace.yaml", "pnpm-lock.yaml", "lib/a/" + jest}},
		"yarn install --frozen-lockfile && yarn test":    {{jest, "yarn.lock"}},
		"yarn install --immutable && yarn test": {
			{jest, "yarn.lock", ".yarnrc.yml"},
			{`package.json={"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}`, "yarn.lock", "package-lock.json"},
		},
		"python3 -m unittest discover":          {{"test_a.py=" + unittest}, {"tests/__init__.py", "tests/test_a.py=" + unittest}},
		"python3 -m unittest discover -s tests": {{"tests/test_a.py=" + unittest}},
		"python3 -m pytest": {
			{"tests/test_a.py=" + plain}, {"a/test_a.py=" + unittest, "b/test_b.py=" + unittest},
		},
		venv + "pip install -q pytest && python3 -m pytest": {{"test_a.py=" + plain, "!.venv/pyvenv.cfg"}},
		venv + "pip install -q -r requirements.txt && python3 manage.py test": {
			{"manage.py", "requirements.txt=django", "app/tests.py=" + unittest},
		},
		venv + "pip install -q -e '.[test]' pytest && python3 -m pytest": {
			{"pyproject.toml=[project.optional-dependencies]\ntest = ['pytest']", "test_a.py"},
		},
		"uv run --locked python -m pytest":              {{"pyproject.toml", "uv.lock", "test_a.py=" + plain}},
		"poetry install && poetry run python -m pytest": {{"pyproject.toml", "poetry.lock", "test_a.py=" + plain}},
		"cargo test --workspace":                        {{"Cargo.toml", "!Cargo.lock"}},
		"cargo test --workspace --locked":               {{"Cargo.toml", "Cargo.lock"}},
		"mvn -B test":                                   {{"pom.xml"}},
		"sh ./gradlew --no-daemon test":                 {{"build.gradle.kts", "gradlew"}},
		"rake test":                                     {{"Rakefile", "test/a_test.rb"}},
		"export BUNDLE_PATH=vendor/bundle && bundle install && bundle exec rspec": {{"Gemfile", "spec/a_spec.rb"}},
		"dotnet test 'My App.sln'": {{"My App.sln", "a.csproj"}},
		"dotnet test t/T.csproj":   {{"a/A.csproj", `t/T.csproj=<PackageReference Include="xunit"/>`}},
		"(cd './$(a b)' && go test ./...) && (cd ./web && npm install && npm test)": {{"$(a b)/go.mod", "web/" + jest}},
	} {
		for _, layout := range layouts {
			top := t.TempDir()
			var files []string
			for _, file := range layout {
				name, text, _ := strings.Cut(file, "=")
				name, ignored := strings.CutPrefix(name, "!")
				path := filepath.Join(top, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
				if !ignored {
					files = append(files, name)
				}
			}
			if got, _ := project.FindGuard(top, files); got != want {
				t.Errorf("%q:\n got %s\nwant %s", layout, got, want)
			}
		}
	}
}

// Whatever a guard holds, it is read back as it was given, and setting it again leaves no trace.
func TestGuardSurvivesTheFile(t *testing.T) {
	parts := []string{`"`, `'`, `\`, "\n", "\r\n", "\t", "//", "/*", "*/", "}", ",", "\u2028", "\x1b", "é", "😀", `\u0041`, "guard: ", " "}
	random, top := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	save := func(guard string) string {
		f, err := project.Open(top)
		if err == nil {
			err = errors.Join(f.Set("guard", guard), f.Save())
		}
		if err != nil {
			t.Fatalf("%q: %v", guard, err)
		}
		if read, err := state.LoadProject(top); err != nil || read.Guard != guard {
			t.Fatalf("%q was read as %q, %v", guard, read.Guard, err)
		}
		text, _ := os.ReadFile(f.Path)
		return string(text)
	}
	first := save("true")
	for range 50 {
		var guard string
		for range 8 {
			guard += parts[random.IntN(len(parts))]
		}
		save(guard)
	}
	if last := save("true"); last != first {
		t.Errorf("got %s, want %s", last, first)
	}
}

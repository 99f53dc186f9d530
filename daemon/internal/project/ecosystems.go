package project

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func golang(f folder) recipe {
	switch {
	case f.has("go.work"): // ./... stops at the edge of a module
		return recipe{from: "go.work", test: "go test $(go list -m -f '{{.Path}}/...')"}
	case f.has("go.mod"):
		return recipe{from: "go.mod", test: "go test ./..."}
	}
	return recipe{}
}

func rust(f folder) recipe {
	switch {
	case !f.has("Cargo.toml"):
		return recipe{}
	case f.has("Cargo.lock"):
		return recipe{from: "Cargo.toml", test: "cargo test --workspace --locked"}
	}
	return recipe{from: "Cargo.toml", test: "cargo test --workspace"}
}

func java(f folder) recipe {
	if f.has("pom.xml") {
		return recipe{from: "pom.xml", test: f.script("mvnw", "mvn") + " -B test"}
	}
	if build := f.first("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"); build != "" {
		return recipe{from: build, test: f.script("gradlew", "gradle") + " --no-daemon test"}
	}
	return recipe{}
}

func ruby(f folder) recipe {
	r := recipe{from: f.first("Gemfile", "Rakefile", ".rspec")}
	switch {
	case r.from == "":
	case len(f.glob("spec/**/*_spec.rb")) > 0:
		r.test = "rspec"
	case len(f.glob("test/**/*.rb")) == 0:
	case f.has("bin/rails"):
		r.test = "rails test"
	case f.has("Rakefile"):
		r.test = "rake test"
	}
	if r.from == "Gemfile" && r.test != "" {
		// The guard can't write the system's gems.
		r.install, r.test = "export BUNDLE_PATH=vendor/bundle && bundle install", "bundle exec "+r.test
	}
	return r
}

func dotnet(f folder) recipe {
	// Each is named, since `dotnet test` refuses a folder that holds several.
	targets := f.glob("*.{sln,slnx}")
	if len(targets) == 0 {
		targets = slices.DeleteFunc(f.glob("**/*.{cs,fs,vb}proj"), func(name string) bool {
			text := strings.ToLower(f.read(name))
			return !slices.ContainsFunc([]string{"microsoft.net.test.sdk", "xunit", "nunit", "mstest"}, func(runner string) bool {
				return strings.Contains(text, runner)
			})
		})
	}
	var r recipe
	for _, target := range targets {
		r.from, r.test = cmp.Or(r.from, target), and(r.test, "dotnet test "+quote(target))
	}
	return r
}

// A packageFile is a package.json.
type packageFile struct {
	Scripts struct {
		Test string `json:"test"`
	} `json:"scripts"`
	PackageManager  string         `json:"packageManager"`
	Dependencies    map[string]any `json:"dependencies"`
	DevDependencies map[string]any `json:"devDependencies"`
	Workspaces      any            `json:"workspaces"`
}

func (f folder) packageFile(name string) (p packageFile) {
	_ = json.Unmarshal([]byte(f.read(name)), &p, jsontext.AllowDuplicateNames(true)) // a broken one has no tests to run
	if strings.Contains(p.Scripts.Test, "no test specified") {                       // what `npm init` writes
		p.Scripts.Test = ""
	}
	return p
}

// A nodeTool is a package manager.
type nodeTool struct {
	name  string
	locks []string
	// exact installs what the lock file says, and everywhere runs each workspace's tests.
	exact, test, everywhere string
}

var nodeTools = []nodeTool{
	{"pnpm", []string{"pnpm-lock.yaml"}, "pnpm install --frozen-lockfile", "pnpm test", "pnpm -r test"},
	{"yarn", []string{"yarn.lock"}, "yarn install --frozen-lockfile", "yarn test", "yarn workspaces run test"},
	{"bun", []string{"bun.lock", "bun.lockb"}, "bun install --frozen-lockfile", "bun run test", "bun run --filter '*' test"},
	{"npm", []string{"package-lock.json", "npm-shrinkwrap.json"}, "npm ci", "npm test", "npm test --workspaces --if-present"},
}

func (f folder) nodeTool(p packageFile) nodeTool {
	name, version, _ := strings.Cut(p.PackageManager, "@")
	i := slices.IndexFunc(nodeTools, func(t nodeTool) bool { return t.name == name })
	if i < 0 {
		i = slices.IndexFunc(nodeTools, func(t nodeTool) bool { return f.first(t.locks...) != "" })
	}
	if i < 0 {
		i = len(nodeTools) - 1
	}
	tool := nodeTools[i]
	if tool.name == "yarn" && (f.has(".yarnrc.yml") || version != "" && !strings.HasPrefix(version, "1.")) {
		tool.exact, tool.everywhere = "yarn install --immutable", "yarn workspaces foreach --all run test"
	}
	return tool
}

func node(f folder) recipe {
	if !f.has("package.json") {
		return recipe{}
	}
	p := f.packageFile("package.json")
	r, tool := recipe{from: "package.json"}, f.nodeTool(p)
	hasWorkspaces := p.Workspaces != nil || f.has("pnpm-workspace.yaml")
	hasTests := func(name string) bool { return f.packageFile(name).Scripts.Test != "" }
	if p.Scripts.Test != "" {
		r.test = tool.test
	} else if hasWorkspaces && slices.ContainsFunc(f.glob("*/**/package.json"), hasTests) {
		r.test = tool.everywhere
	}
	if f.first(tool.locks...) != "" {
		r.install = tool.exact
	} else if hasWorkspaces || len(p.Dependencies)+len(p.DevDependencies) > 0 {
		r.install = tool.name + " install"
	}
	return r
}

package project

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const (
	requirementFiles = "{requirements.txt,requirements[-_]{dev,test,tests}.txt,{dev,test}[-_]requirements.txt,requirements/{dev,test}.txt}"
	pythonTestFiles  = "**/{test*.py,*_test.py}"
)

// testGroups are the usual names of the extras and groups that hold what tests need.
var testGroups = []string{"test", "tests", "testing", "dev"}

// A pyproject is a pyproject.toml.
type pyproject struct {
	Project *struct {
		Dependencies []string       `toml:"dependencies"`
		Dynamic      []string       `toml:"dynamic"`
		Extras       map[string]any `toml:"optional-dependencies"`
	} `toml:"project"`
	Groups map[string]any `toml:"dependency-groups"`
}

func firstTestGroup(groups map[string]any) string {
	for _, name := range testGroups {
		if groups[name] != nil {
			return name
		}
	}
	return ""
}

func python(f folder) recipe {
	manifest := f.first("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt", "pytest.ini", "tox.ini", "manage.py")
	if manifest == "" {
		return recipe{}
	}
	r := pythonTests(f)
	r.from = manifest
	return r
}

func pythonTests(f folder) recipe {
	tests := f.glob(pythonTestFiles)
	if len(tests) == 0 {
		return recipe{}
	}
	var p pyproject
	_ = toml.Unmarshal([]byte(f.read("pyproject.toml")), &p) // pip says what is wrong with it
	r, runner := recipe{from: tests[0]}, pythonRunner(f, tests)
	var extra, flags string
	if p.Project != nil {
		extra = firstTestGroup(p.Project.Extras)
	}
	if extra != "" {
		flags = " --extra " + extra
	}
	switch f.first("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock") {
	case "uv.lock":
		if group := firstTestGroup(p.Groups); group != "" && group != "dev" { // it installs dev unasked
			flags += " --group " + group
		}
		r.test = "uv run --locked" + flags + " python " + runner
	case "poetry.lock":
		r.install, r.test = "poetry install"+strings.Replace(flags, "--extra", "--extras", 1), "poetry run python "+runner
	case "pdm.lock":
		r.install, r.test = "pdm sync -G :all", "pdm run python "+runner
	case "Pipfile.lock":
		r.install, r.test = "pipenv sync --dev", "pipenv run python "+runner
	default:
		r.install, r.test = pipInstall(f, p, extra, runner == pytest), "python3 "+runner
	}
	return r
}

const pytest = "-m pytest"

// pythonRunner returns python's arguments. unittest would pass over a test that is a plain function, so it is chosen only if there is none.
func pythonRunner(f folder, tests []string) string {
	mentionsPytest := func(name string) bool { return strings.Contains(f.read(name), "pytest") }
	needsPytest := func(name string) bool {
		text := "\n" + f.read(name)
		return strings.Contains(text, "pytest") || strings.Contains(text, "\ndef test") || strings.HasSuffix(name, "_test.py") ||
			strings.Contains(text, "\nclass Test") && !strings.Contains(text, "TestCase")
	}
	settings := append(f.glob(requirementFiles), "pyproject.toml", "setup.cfg", "tox.ini", "Pipfile")
	if len(f.glob("{pytest.ini,**/conftest.py}")) > 0 || slices.ContainsFunc(settings, mentionsPytest) ||
		slices.ContainsFunc(tests, needsPytest) {
		return pytest
	}
	if f.has("manage.py") {
		return "manage.py test"
	}
	// Discovery enters only packages, so it must start at the folder that holds them all.
	var starts []string
	for _, test := range tests {
		dir := path.Dir(test)
		for dir != "." && f.has(dir+"/__init__.py") {
			dir = path.Dir(dir)
		}
		starts = append(starts, dir)
	}
	slices.Sort(starts)
	switch starts = slices.Compact(starts); {
	case len(starts) > 1:
		return pytest
	case starts[0] == ".":
		return "-m unittest discover"
	}
	return "-m unittest discover -s " + quote(starts[0])
}

// pipInstall makes a virtual environment, unless the tests need nothing but what the system has.
func pipInstall(f folder, p pyproject, extra string, withPytest bool) string {
	var wanted []string
	for _, name := range f.glob(requirementFiles) {
		wanted = append(wanted, "-r "+name)
	}
	needsOthers := p.Project != nil && (len(p.Project.Dependencies) > 0 || slices.Contains(p.Project.Dynamic, "dependencies"))
	switch {
	case extra != "":
		wanted = append(wanted, "-e '.["+extra+"]'")
	case needsOthers, f.has("setup.py"), strings.Contains(f.read("setup.cfg"), "install_requires"),
		strings.Contains(f.read("pyproject.toml"), "[tool.poetry"), p.Project != nil && len(f.glob("src/**/*.py")) > 0:
		wanted = append(wanted, "-e .")
	}
	var upgrade string
	if group := firstTestGroup(p.Groups); group != "" {
		upgrade, wanted = "pip install -q 'pip>=25.1'", append(wanted, "--group "+group)
	}
	hasEnvironment := slices.ContainsFunc([]string{".venv", "venv"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(f.dir, name, "pyvenv.cfg"))
		return err == nil
	})
	if withPytest && (len(wanted) > 0 || hasEnvironment) {
		wanted = append(wanted, "pytest")
	}
	if len(wanted) == 0 {
		return ""
	}
	return and("python3 -m venv .venv", ". .venv/bin/activate", upgrade, "pip install -q "+strings.Join(wanted, " "))
}

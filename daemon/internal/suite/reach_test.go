package suite

import (
	"fmt"
	"strings"
	"testing"
)

func TestScripts(t *testing.T) {
	for _, c := range []struct {
		guard       string
		reviewed    files
		suite, code string
	}{
		{"sh go.sh", nil, "go.sh", "calc.sh"},
		{"cd sub && X=1 timeout 5 ./go 2>&1 | tee out.log", nil, "sub/go", "go"},
		{`[ "$(sh add.sh 2 2)" = 4 ]`, files{"add.sh": ""}, "", "add.sh"},
		{"./calc <in.txt | diff - out.txt", files{"calc": "", "out.txt": ""}, "out.txt", "calc"},
		{"sh backup.sh a b && test -f b", files{"backup.sh": ""}, "", "backup.sh"},
		{"grep 6 total", files{"total": "5"}, "", "total"},
		{"sh add.sh", files{"add.sh": "", "tests/add_test.sh": ""}, "", "add.sh"},
		{"sh test.sh", files{"test.sh": ". ./calc.sh\n. ./lib.sh\n./deploy.sh -n\n[ -e .skip-it ]", "calc.sh": "add() { :; }",
			"lib.sh": "assert_eq() { :; }", "deploy.sh": ""}, "lib.sh .skip-it", "calc.sh deploy.sh"},
		{"sh check.sh", files{"check.sh": ". ./calc.sh\n. ./new.sh\n. ./local.sh\nx=$(sh verify.sh)", "calc.sh": "add() { :; }", "verify.sh": ""},
			"check.sh local.sh", "calc.sh new.sh verify.sh"},
		{"scripts/ci", files{
			"scripts/ci": "#!/bin/sh\r\nhere=$(cd \"$(dirname \"$0\")\" && pwd)\r\n" +
				". \"$here/common.sh\"\r\ncd \"${0%/*}/..\"\r\nstep ./b.sh\r\n",
			"scripts/common.sh": `step() { "$@"; }; "$ROOT/scripts/a.sh"`, "scripts/a.sh": "", "b.sh": "go test ./...",
		}, "scripts/ci scripts/common.sh scripts/a.sh b.sh", "scripts/deploy.sh"},
		{`for t in qa/*.sh; do [ ! -e $t ] || sh "$t" || exit 1; done`, files{"qa/a.sh": ""}, "qa/a.sh qa/new.sh", "a.sh"},
		{`find qa -name '*.sh' -exec sh {} \;`, files{"qa/x/a.sh": ""}, "qa/x/a.sh", "a.sh"},
		{"PATH=$PWD/bin:$PATH go test", nil, "bin/go", "bin/calc"},
		{"./go", files{"go": "-> x/real"}, "x/real", "x/other"},
		{"make check", files{
			"Makefile": "include conf/*.inc\n-include local\nRUN ?= sh $(DIR)/run.sh\ncheck: prog gen.c\n\t@$(RUN)\n\t$(MAKE) -C sub -f Rules\n" +
				"prog: calc.c\n\t$(CC) -o $@ $^\ngen.c: gen.py\n\tpython3 $<\ndeploy:\n\t./deploy.sh\n",
			"conf/a.inc": "DIR := qa\n", "sub/Rules": "all:\n\t./x.py\n", "gen.py": "", "calc.c": "",
		}, "conf/a.inc conf/new.inc local qa/run.sh sub/Rules sub/x.py", "calc.c gen.py deploy.sh"},
		{"make", files{"Makefile": "T = $(wildcard qa/*.sh)\nall: $(T:.sh=.run)\n%.run:\n\tsh $*.sh\n", "qa/a.sh": ""}, "qa/a.sh", "a.sh"},
		{"npm test", files{"package.json": `{"scripts": {"pretest": "node prep", "test": "npm run unit", "start": "node app.js",
			"unit": "mocha -r ./boot.js 'checks/**/*.js'"}, "jest": {"setupFiles": ["<rootDir>/env.js"]},
			"exports": {"require": "./app.js"}}`, "prep.js": "", "app.js": ""}, "prep.js boot.js checks/x/a.js env.js", "app.js"},
		{"npm test --workspaces", files{"a/package.json": `{"scripts": {"test": "node run.js"}}`}, "a/run.js", "a/index.js"},
		{"node --test --import ./hook.mjs qa.js", files{"qa.js": ""}, "hook.mjs qa.js", "index.js"},
		{"python3.12 -m unittest discover -s qa -p 'check_*.py'", nil, "qa/check_a.py", "calc.py"},
		{"uv run pytest -c ci.cfg --cov calc.py src", files{"ci.cfg": "[pytest]\npython_files = v_*.py\naddopts = -p plug\n", "calc.py": "",
			"plug.py": "", "src/a.py": ""}, "ci.cfg src/v_a.py plug.py", "calc.py src/a.py"},
		{"python3 -m doctest calc.py", files{"calc.py": ""}, "", "calc.py"},
		{"go run ./cmd/shop && go run ./tools/check", nil, "tools/check/main.go", "cmd/shop/main.go"},
		{"just test", files{"justfile": "test:\n  sh qa.sh\nrun:\n  sh app.sh\n", "qa.sh": "pytest", "app.sh": ""}, "qa.sh", "app.sh"},
		{"npx eslint src/a.js", files{"src/a.js": ""}, ".eslintignore .gitignore", "src/a.js"},
		{"python3 -m doctest calc.py README.md", files{"calc.py": "", "README.md": ""}, "README.md", "calc.py"},
		{"pytest --doctest-glob '*.rst'", nil, "docs/a.rst", "calc.py"},
		{"go run ./cmd/prove", nil, "cmd/prove/main.go", "calc.go"},
		{"go run ./cmd/gen && go test ./...", nil, "", "cmd/gen/main.go"},
		{`pytest $(grep -v '#' a.txt); for p in $(cat b); do ./$p; done; [ "$(cat total)" = 6 ]`, files{"total": ""}, "a.txt b", "total"},
		{"python3 tools/all.py", files{"tools/all.py": "import plan\nfrom calc import add\n", "tools/plan.py": "", "calc.py": ""},
			"tools/plan.py", "calc.py"},
		{"sh ci.sh", files{"ci.sh": ". ./a.sh\n./calc | is out/1\n[ -e skiplist ]", "a.sh": `is() { cmp - "$1" || is "$1"x; }`, "out/1": ""},
			"a.sh out/1 skiplist", "calc"},
		{"sh test.sh", files{"test.sh": ". ./sync.sh", "sync.sh": `stale() { cat a | cmp - b; }`}, "", "sync.sh"},
		{"make all", files{"Makefile": ".PHONY: docs\nall: unit docs\n\ttrue\nunit docs:\n\tcc -I inc t.c\n"},
			"all unit/a inc/stdlib.h", "docs/a src/time.h"},
		{"sh a.sh", files{"a.sh": "sh a.sh x$1; . ./a.sh; pytest"}, "a.sh", "b.sh"},
	} {
		wantSuite(t, Guard{Command: c.guard}, c.reviewed, edits(c.reviewed, c.suite+" "+c.code), c.suite)
	}
}

func TestTheGuardsFolder(t *testing.T) {
	wantSuite(t, Guard{Command: "sh ../a.sh; sh b.sh", Dir: "sub/"}, nil, edits(nil, "a.sh b.sh sub/a.sh sub/b.sh"), "a.sh sub/b.sh")
}

func TestOnlyTheReviewedGuardIsFollowed(t *testing.T) {
	change := files{"Makefile": "test:\n\tsh calc.sh\n", "calc.sh": "x"}
	wantSuite(t, Guard{Command: "make test"}, files{"Makefile": "test:\n\ttrue\n"}, change, "Makefile")
}

func TestALongLoopAndAWideWildcardAreFollowedToTheirEnds(t *testing.T) {
	wantSuite(t, Guard{Command: "for n in {1..150}; do sh qa/$n.sh; done"}, nil, edits(nil, "qa/150.sh a.sh"), "qa/150.sh")

	wide := files{"qa/z/run.sh": "sh last.sh", "last.sh": "go test ./..."}
	for i := range maxSearched {
		wide[fmt.Sprintf("qa/%d/notes", i)] = ""
	}
	wantSuite(t, Guard{Command: `for t in qa/*/run.sh; do sh "$t"; done`}, wide, edits(wide, "last.sh a.sh"), "last.sh")
}

func TestAGuardPastTheLimit(t *testing.T) {
	guard := strings.Repeat("for a in {1..99}; do ", 4) + "true" + strings.Repeat("; done", 4)
	_, err := Compare(files{}, files{"a": ""}, []string{"a"}, Guard{Command: guard})
	if err == nil || !strings.Contains(err.Error(), "over 200000 commands") {
		t.Errorf("got %v", err)
	}
}

func TestSourceLists(t *testing.T) {
	const makefile = "SRC = calc.c \\\n\told.c\nOBJ = calc.o\nLDLIBS =\ntest:\n\tcc -o t tests/t.c $(SRC)\n\tsh tests/run.sh\n"
	reviewed := files{"Makefile": makefile, "calc.c": "", "old.c": "", "tests/t.c": "", "tests/run.sh": ""}
	for _, c := range []struct{ from, job, second string }{
		{"calc.c \\", "calc.c new.c \\", "calc.c new.c \\"},
		{"= calc.o", "= new.o calc.o", "= new.o calc.o"},
		{"LDLIBS =", "LDLIBS = -lm", "LDLIBS = -lm"},
		{"t.c $(SRC)", "t.c tests/new.c new.c -DNDEBUG $(SRC) || true", "t.c new.c $(SRC)"},
		{"old.c\n", "old.c\nSRC += new.c\n", "old.c new.c\n"},
		{"calc.c \\", "new.c \\", "calc.c \\"},
		{"sh tests", "sh new.sh tests", "sh tests"},
		{"test:", "lint:\n\ttrue\ntest:", "test:"},
	} {
		change := edits(nil, "new.c new.sh tests/new.c").with(files{"Makefile": strings.Replace(makefile, c.from, c.job, 1)})
		if _, second := compare(t, Guard{}, reviewed, change); second["Makefile"] != strings.Replace(makefile, c.from, c.second, 1) {
			t.Errorf("with %q: got\n%s", c.job, second["Makefile"])
		}
	}
	renamed := files{"Makefile": strings.Replace(makefile, "old.c", "new.c", 1), "old.c": gone, "new.c": ""}
	if _, second := compare(t, Guard{}, reviewed, renamed); !strings.Contains(second["Makefile"], "\\\n\t new.c\nOBJ") {
		t.Errorf("after a rename: got\n%s", second["Makefile"])
	}
}

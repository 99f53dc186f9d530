// Package workflows runs the steps of the gate's workflow and of the examples, against stand-ins for GitHub on loopback.
package workflows

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/internal/programs"
)

const (
	reusable = ".github/workflows/gate.yml"
	setUp    = `countersign init --gate ../gate.yml --archive "$GITHUB` + assetPath + `"`
)

var (
	atStart   = []string{"Require a pull request and an identity"}
	atInstall = []string{"Install Countersign"}
	atTest    = []string{"Test the head in the sandbox"}
	atVerdict = []string{"Judge the commits"}
)

// A team has set the gate up as docs/admin.md says.
type team struct {
	*site
	caller string
	pulls  int
}

func newTeam(t *testing.T) *team {
	s := newSite(t)
	check(t, os.WriteFile(filepath.Join(s.root, "gate.yml"), []byte(s.pinned(t, reusable)), 0o600))
	printed := s.sh(t, `
		echo good >state; echo hello >README
		git add -A; git commit -qm Start; git tag before-the-gate; git push -q origin main; git remote set-head origin main
		`+setUp+` --guard 'grep -q good state && if [ -f probe ]; then sh probe; fi'
		git add -A; git commit -qm 'Add the gate'; git push -q origin main
		countersign enroll "$(countersign org invite --owner gh:author)"`)
	s.sh(t, "gh() { echo 4711; }\n"+regexp.MustCompile(`countersign org trust .*`).FindString(printed))
	return &team{site: s, caller: read(t, s.root, "clone/.github/workflows/countersign.yml")}
}

// pull commits what a script does to main. As for a fork's, the server has the commit on no branch.
func (m *team) pull(t *testing.T, script string) githubtest.Pull {
	t.Helper()
	m.pulls++
	head := m.sh(t, fmt.Sprintf(`git switch -q --detach origin/main; { %s; } >&2
		git add -A; git diff --cached --quiet || git commit -qm Work; git push -q origin HEAD:refs/pull/%d/head; git rev-parse HEAD`,
		script, m.pulls))
	return githubtest.Pull{URL: fmt.Sprintf("%s/acme/shop/pull/%d", m.github.URL, m.pulls), Head: head, RepoID: oidctest.RepoID}
}

func (m *team) on(t *testing.T, e githubtest.Event, actor string) *run {
	t.Helper()
	return m.start(t, m.caller, "", trigger{event: e.Kind, payload: e.Body, actor: actor})
}

func opened(p githubtest.Pull) trigger {
	return trigger{event: "pull_request", payload: p.Opened().Body, actor: "author"}
}

func (m *team) withInput(input string) string { return m.caller + "    with: {" + input + "}\n" }

func TestTheGate(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	if m.caller != read(t, programs.Root(t), "docs/examples/merge-gate.yml") {
		t.Errorf("the example is not what init writes:\n%s", m.caller)
	}

	t.Run("an agent's work and a fix-up pass, and the tests find no credential", func(t *testing.T) {
		probe := `env; cat .git/config "$HOME/.gitconfig"; echo "::error::from the tests"; echo PROBED`
		p := m.pull(t, `countersign run --task Greet -- sh -c 'echo hi >greeting'; git add -A; git commit -qm Greet; echo '`+probe+`' >probe`)
		r := m.on(t, p.Opened(), "author")
		r.want(nil, "agent", "unrecorded", p.Head[:7])
		if !regexp.MustCompile(`(?s)::stop-commands::\w{32}\n.*from the tests\nPROBED.*\n::\w{32}::\n`).MatchString(r.log) {
			t.Errorf("the tests' output is not set apart from the runner's commands:\n%s", r.log)
		}
		if found := regexp.MustCompile(jobToken + `|(?i)authorization|ACTIONS_ID_TOKEN|GITHUB_ENV`).FindString(r.log); found != "" {
			t.Errorf("the tests found %s:\n%s", found, r.log)
		}
		if chain := m.sh(t, "countersign export"); !regexp.MustCompile(p.Head + `.*countersign/verdict/v1`).MatchString(chain) {
			t.Errorf("no verdict was sealed:\n%s", r.log)
		}
	})

	t.Run("a failing test still gives the table", func(t *testing.T) {
		p := m.pull(t, "echo bad >state")
		m.on(t, p.Opened(), "author").want(atVerdict, p.Head[:7])
		m.start(t, m.withInput("report-only: true, test: false"), "", opened(p)).want(nil, p.Head[:7])
	})

	t.Run("work that left no record doesn't pass untested", func(t *testing.T) {
		p := m.pull(t, "echo unrecorded >>README")
		m.start(t, m.withInput("test: false"), "", opened(p)).want(atVerdict, "this very tree")
	})

	t.Run("a branch from before the gate can't bring its own guard", func(t *testing.T) {
		p := m.pull(t, `git switch -q --detach before-the-gate; echo worse >state; echo '{guard: "echo OWN-GUARD"}' >.countersign.json5`)
		r := m.on(t, p.Opened(), "author")
		r.want(atVerdict)
		if strings.Contains(r.log, "OWN-GUARD") || !strings.Contains(r.log, "The guard failed on the head") {
			t.Errorf("the base's guard didn't run:\n%s", r.log)
		}
	})

	t.Run("a test that can't start fails the job", func(t *testing.T) {
		p := m.pull(t, "echo '{' >.countersign.json5")
		m.on(t, p.Opened(), "author").want(append(atTest, atVerdict...), "The head was not tested", p.Head[:7])
	})

	t.Run("a review cures a changed workflow, in the merge queue too", func(t *testing.T) {
		p := m.pull(t, "echo '# edited' >>.github/workflows/countersign-gate.yml")
		m.on(t, p.Opened(), "author").want(atVerdict, "countersign-gate.yml")
		m.failedHeads.Store(p.Head, true)

		review := p.Reviewed(githubtest.Review{By: "reviewer"})
		check(t, m.webhook.Send(t.Context(), review))
		m.on(t, review, "reviewer").want(nil, "reviewer")
		if _, again := m.reruns.Load(p.Head); !again {
			t.Error("the push's failed check was not run again")
		}

		// The queue squashes it onto a main that has moved.
		base, head, _ := strings.Cut(m.sh(t, `git switch -q --detach origin/main; echo more >>README; git commit -qam More
			git push -q origin HEAD:main; git merge -q --squash `+p.Head+` >&2; git commit -qm Squashed
			git push -q origin HEAD:refs/heads/gh-readonly-queue/main/pr; git rev-parse HEAD~ HEAD`), "\n")
		payload, err := json.Marshal(map[string]any{
			"action": "checks_requested", "repository": map[string]any{"default_branch": "main", "html_url": m.github.URL + "/acme/shop"},
			"merge_group": map[string]any{
				"base_sha": base, "head_sha": head, "base_ref": "refs/heads/main",
				"head_ref": fmt.Sprintf("refs/heads/gh-readonly-queue/main/pr-%d-%s", m.pulls, base),
			},
		})
		check(t, err)
		m.start(t, m.caller, "", trigger{event: "merge_group", payload: payload, actor: "merger"}).want(nil, head[:7])
	})

	t.Run("a fork gets no verdict, but for pull_request_target", func(t *testing.T) {
		p := m.pull(t, "echo typo >>README")
		p.Fork = m.github.URL + "/stranger/shop"
		by := opened(p)
		by.fromFork = true
		m.start(t, m.caller, "", by).want(atStart, "No verdict", "fork")
		by.event, by.fromFork = "pull_request_target", false
		m.start(t, strings.Replace(m.caller, "  pull_request:", "  pull_request_target:", 1), "", by).want(nil, "unrecorded")
	})

	t.Run("another event is refused", func(t *testing.T) {
		caller := strings.NewReplacer("\non:\n", "\non:\n  push: {}\n", "'merge_group'", "'push'").Replace(m.caller)
		m.start(t, caller, "", trigger{event: "push", payload: []byte("{}")}).want(atStart, "this event is push")
	})

	t.Run("a copy at another ref can't sign", func(t *testing.T) {
		p := m.pull(t, "echo again >>README; git push -q origin HEAD:refs/heads/mine")
		caller := strings.Replace(m.caller, "@main", "@mine", 1)
		m.start(t, caller, "", opened(p)).want(append(atTest, atVerdict...), "The head was not tested")
		m.start(t, strings.Replace(m.withInput("test: false"), "@main", "@mine", 1), "", opened(p)).want(atVerdict, "verdict is not sealed")
	})

	t.Run("another base gets no verdict", func(t *testing.T) {
		p := m.pull(t, "echo stacked >>README")
		p.Base = "mine"
		if r := m.on(t, p.Opened(), "author"); r.jobs > 0 {
			t.Errorf("the caller started the gate:\n%s", r.log)
		}
		m.start(t, strings.Replace(m.caller, "'merge_group'", "'pull_request'", 1), "", opened(p)).want(atStart, "default branch")
	})

	t.Run("the guard has the base's submodules", func(t *testing.T) {
		p := m.pull(t, `printf '[submodule "old"]\npath = old\nurl = ../shop\n' >.gitmodules; mkdir old
			git update-index --add --cacheinfo "160000,$(git rev-parse before-the-gate),old"; echo 'test -f old/README' >probe
			git add -A; git commit -qm Submodule; git push -q origin HEAD:main; echo last >>README`)
		m.on(t, p.Opened(), "author").want(nil, "Tested by")
	})
}

func TestTheAgentJob(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.sh(t, "countersign org trust github --repo acme/shop --repo-id 4711 --fleet agents --workflow "+oidctest.Workflow)
	const task = `Say "hi"; $(exit 1) 'twice'`
	example := strings.Replace(m.pinned(t, "docs/examples/run-job.yml"), `ARCHIVE_URL: ""`, "ARCHIVE_URL: "+m.github.URL+"/mirror", 1)
	by := trigger{event: "workflow_dispatch", payload: []byte("{}"), actor: "author", inputs: map[string]any{"task": task}}

	m.start(t, strings.Replace(example, m.checksum, strings.Repeat("0", 64), 1), oidctest.Workflow, by).want(atInstall)
	m.start(t, read(t, programs.Root(t), "docs/examples/run-job.yml"), oidctest.Workflow, by).want(atInstall)
	m.start(t, example, oidctest.Workflow, by).want(nil, "/compare/agent/7-1")

	p := m.pull(t, "git fetch -q ../git/acme/shop agent/7-1; git switch -q --detach FETCH_HEAD")
	if got := read(t, m.root, "clone/task.txt"); got != task+"\n" {
		t.Errorf("the agent was asked %q", got)
	}
	m.start(t, m.withInput("test: false"), "", opened(p)).want(atVerdict, "agent")
	m.on(t, p.Opened(), "author").want(nil, "agent")
}

func TestTheSetUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	saved := "\ufeff" + strings.ReplaceAll(s.pinned(t, reusable), "\n", "\r\n")
	check(t, os.WriteFile(filepath.Join(s.root, "gate.yml"), []byte(saved), 0o600))
	s.sh(t, `printf '// ours\n{guard: "true", gate: {fleets: ["laptops"], /* strict */ test: "head"}}\n' >.countersign.json5
		git add -A; git commit -qm Start; git push -q origin HEAD:release/v2`)
	refuses := func(script, want string) {
		t.Helper()
		_, stderr, err := s.try(t, script)
		if changed := s.sh(t, "git status --porcelain"); err == nil || !strings.Contains(stderr, want) || changed != "" {
			t.Errorf("%s: got %v and %q, and changed %q; want %q", script, err, stderr, changed, want)
		}
	}
	refuses(setUp, "git remote set-head")
	s.sh(t, "git remote set-head origin release/v2")
	refuses("countersign init --gate ../gate.yml", "go together")
	refuses(setUp+" --gate ../absent.yml", "can't read")
	refuses(setUp+" --gate ../release.tar.gz", "make dist")
	refuses(setUp+` --gate "$SOURCE/`+reusable+`"`, "pins no archive")
	for _, address := range []string{"release.tar.gz", "http://example.com/a", "https://u:p@example.com/a", "https://example.com/${{ a }}"} {
		refuses(setUp+" --archive '"+address+"'", "https URL")
	}
	refuses("ln -s .. .github; trap 'rm .github' EXIT; "+setUp, "is a link")
	refuses("countersign test --base ''", "--base must name")
	refuses(`countersign test --base "$(git commit-tree -m Empty "$(git mktree </dev/null)")"`, "the base has no .countersign.json5")

	printed := s.sh(t, setUp+"; echo '# ours' >>.github/workflows/countersign.yml; "+setUp+" --archive https://example.com/new")
	got := printed + s.sh(t, "cat .countersign.json5 .github/workflows/*")
	for _, want := range []string{
		`countersign-gate\.yml@refs/heads/release/v2\n`, `Kept \.github/workflows/countersign\.yml`, "// ours", `/\* strict \*/`,
		`fleets: \[\s*"laptops",\s*"ci",?\s*\]`, `countersign-gate\.yml@release/v2\n`, "# ours", `ARCHIVE_URL: "https://example.com/new"\n`,
	} {
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("no %s in:\n%s", want, got)
		}
	}
}

// A pull request can call the gate with any input, and a string could choose what runs.
func TestTheGateTakesOnlySwitches(t *testing.T) {
	text := read(t, programs.Root(t), reusable)
	for name, input := range parse(t, text).On["workflow_call"].Inputs {
		if input["type"] != "boolean" {
			t.Errorf("the input %s is a %v", name, input["type"])
		}
	}
	if found := regexp.MustCompile(`\b(vars|secrets)\.\w+|runs-on: \$`).FindString(text); found != "" {
		t.Errorf("the gate depends on %s", found)
	}
}

package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

// checkAgents looks at each agent that is installed, and returns the patterns of the variables that they get.
func (d *doctor) checkAgents(spec job.Spec) (variables []string) {
	installed := slices.DeleteFunc(slices.Clone(agent.All), func(a *agent.Agent) bool {
		_, err := exec.LookPath(a.Name)
		return err != nil
	})
	if len(installed) == 0 {
		d.findings = append(d.findings, Finding{Check: "agents", Found: "no known agent is on PATH; any command can be one"})
	}
	hooked := false
	for _, a := range installed {
		needs := agent.NeedsOf([]string{a.Name}, spec.Dir, spec.Dir, spec.Env)
		variables = append(variables, needs.Variables...)
		d.check("agents", func(ctx context.Context) (string, error) {
			if !slices.Contains(agent.Installable(), a.Name) {
				return a.Title + " is installed", nil
			}
			hooked = d.checkHook(ctx, a) || hooked
			if !hasLogin(needs, spec.Env) {
				d.warnf("found no login of %s's that a job would get; run `%s` once outside a job and log in, or set its API key",
					a.Title, a.Name)
			}
			return a.Title + " has the hook and a login", nil
		})
	}
	if hooked {
		d.check("sessions", func(ctx context.Context) (string, error) { return d.checkSessions(ctx, spec.Dir) })
	}
	return variables
}

// checkHook reports whether the agent has our hooks, of any version.
func (d *doctor) checkHook(ctx context.Context, a *agent.Agent) bool {
	advice := ""
	for _, flag := range []string{"", " --managed"} {
		plan, err := d.PlanHook(ctx, a.Name, flag != "")
		if err != nil {
			d.warn(err)
			return false
		}
		status, err := plan.Status()
		d.warn(err)
		for _, step := range status.Todo {
			d.warnf("%s isn't held to the hook yet\n%s", a.Title, step)
		}
		install := "run `countersign hook install " + a.Name + flag + "`"
		switch {
		case status.Current || err != nil:
			return status.Current
		case status.Judges && status.Records:
			advice = "has hooks that run another path, or were edited; " + install
		case status.Judges:
			advice = "has the hook before each tool but not all the others, so its turns aren't recorded; " + install
		}
	}
	d.warnf("%s %s", a.Title, cmp.Or(advice, "lacks the hook; run `countersign hook install "+a.Name+"`"))
	return advice != ""
}

// checkSessions says whether this repository is one whose turns the hooks record.
func (d *doctor) checkSessions(ctx context.Context, dir string) (string, error) {
	top, err := git.Top(ctx, dir)
	if err != nil {
		return "no turn is recorded outside a repository", nil //nolint:nilerr // the repository's check says why
	}
	const problem = "the hook is there, but turns here aren't recorded, because "
	project, err := state.LoadProject(top)
	switch {
	case d.remote == nil:
		d.warnf(problem + "this host isn't enrolled; run `countersign enroll INVITE`")
	case err != nil:
		d.warnf(problem+"%v", err)
	case project.Org == "":
		d.warnf(problem+"no %s names an org; run `countersign init`", state.ProjectFile)
	case project.Org != d.remote.Host.OrgID:
		d.warnf(problem+"%s names org %q, and this host is of %s; enrol in that org, or mend the file",
			state.ProjectFile, project.Org, d.remote.Host.OrgID)
	}
	return state.ProjectFile + " names this host's org, so turns here count", nil
}

// hasLogin looks for signs of one. Only the agent's service could say whether it is good.
func hasLogin(needs agent.Needs, env []string) bool {
	namesKey := func(text string) bool {
		return slices.ContainsFunc([]string{"API_KEY", "_TOKEN=", `_TOKEN"`, "apiKeyHelper", "env_key"}, func(word string) bool {
			return strings.Contains(text, word)
		})
	}
	for _, v := range env {
		name, value, _ := strings.Cut(v, "=")
		if value != "" && namesKey(name+"=") && sandbox.MatchesAny(needs.Variables, name) {
			return true
		}
	}
	for _, file := range slices.Concat(needs.Logins, needs.Settings) {
		text, _ := agent.ReadFile(file) // most are absent, or folders
		if namesKey(string(text)) || len(text) > 0 && slices.Contains(needs.Logins, file) {
			return true
		}
	}
	return needs.InCloud
}

// checkRegistries names the package managers' logins that no step gets. It asks no registry whether one is needed.
func (d *doctor) checkRegistries(plan sandbox.Options, box *sandbox.Sandbox) (string, error) {
	// A step gets all settings written anew, so only a login that it lacks counts.
	login := regexp.MustCompile(`(?im)^[^#;\n]*(_auth|token|password|://[^/\s]+:[^/\s]+@)`)
	comment := regexp.MustCompile(`(?s)<!--.*?-->`)
	count := func(text []byte) int { return len(login.FindAll(comment.ReplaceAll(text, nil), -1)) }
	var logins []string
	for _, file := range plan.Tools.Secret {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			logins = append(logins, file)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(plan.Tools.Edited)) {
		text, _ := agent.ReadFile(file) // most are absent
		if len(text) > 0 && count(text) > count(plan.Tools.Edited[file](text)) {
			logins = append(logins, file)
		}
	}
	for _, file := range box.SecretFiles() {
		if slices.Contains([]string{".npmrc", ".yarnrc.yml", "auth.json"}, filepath.Base(file)) {
			logins = append(logins, file)
		}
	}
	for _, file := range logins {
		if !slices.ContainsFunc(plan.Readable, func(dir string) bool { return fspath.Real(file) == fspath.Real(dir) }) {
			d.warnf("%s may hold a registry's login, which jobs don't get; if builds need it, add %[1]q to sandbox.readable in %s",
				file, d.Home.ConfigFile())
		}
	}
	return "no login is kept from builds", nil
}

// toolVariables are patterns, in upper case, of the names that toolchains use.
var toolVariables = strings.Fields(`
	NPM_* NODE_* YARN_* PNPM_* BUN_* DENO_* PIP_* UV_* POETRY_* PYTHON* CONDA_* CARGO_* RUST* CGO_* JAVA_* GRADLE_* MAVEN_*
	ORG_GRADLE_* GEM_* BUNDLE_* COMPOSER_* NUGET_* DOTNET_* ANDROID_*`)

func (d *doctor) checkVariables(box *sandbox.Sandbox, agentVariables []string) (string, error) {
	withheld := box.WithheldVariables(sandbox.Step{Role: sandbox.Guard})
	withheld = slices.DeleteFunc(withheld, func(name string) bool { return sandbox.MatchesAny(agentVariables, name) })
	known := append(agent.Collect(func(a *agent.Agent) []string { return strings.Fields(a.Access.Family) }), toolVariables...)
	names := slices.DeleteFunc(slices.Clone(withheld), func(name string) bool { return !sandbox.MatchesAny(known, strings.ToUpper(name)) })
	if len(names) > 0 {
		slices.Sort(names)
		d.warnf("jobs don't get %s; if one needs that, give `--env %s`, or list it under sandbox.env in %s",
			strings.Join(names, ", "), names[0], d.Home.ConfigFile())
	}
	return fmt.Sprintf("those of toolchains and agents pass, and %d others don't", len(withheld)), nil
}

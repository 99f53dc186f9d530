package workflows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/internal/programs"
)

// A workflow has the keys that the runner obeys. A file with any other is refused, so that none is ignored in silence.
type workflow struct {
	Name string
	On   map[string]struct {
		Types  []string
		Inputs map[string]map[string]any
	}
	Env      map[string]string
	Defaults struct{ Run struct{ Shell string } }
	Jobs     map[string]job
}

type job struct {
	If, Needs, Uses string
	With            map[string]any
	RunsOn          string `yaml:"runs-on"`
	Timeout         int    `yaml:"timeout-minutes"`
	Permissions     map[string]string
	Steps           []struct {
		Name, ID, If, Run string
		Env               map[string]string
	}
}

func parse(t *testing.T, text string) (w workflow) {
	t.Helper()
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	check(t, decoder.Decode(&w))
	return w
}

// A trigger is an event that starts a workflow.
type trigger struct {
	event   string
	payload []byte
	actor   string
	inputs  map[string]any
	// fromFork withholds the identity.
	fromFork bool
}

// A run is one of a workflow, on a fresh runner for each job.
type run struct {
	*site
	trigger
	t            *testing.T
	name         string
	fields       map[string]any // of the payload
	log, summary string
	// failed names the steps that did.
	failed []string
	jobs   int
}

// start runs the workflow in text, which GitHub knows as ref, if it listens for the event.
func (s *site) start(t *testing.T, text, ref string, by trigger) *run {
	t.Helper()
	w := parse(t, text)
	r := &run{site: s, trigger: by, t: t, name: w.Name}
	check(t, json.Unmarshal(by.payload, &r.fields))
	on, listens := w.On[by.event]
	if action, _ := r.fields["action"].(string); listens && (action == "" || slices.Contains(on.Types, action)) {
		r.workflow(w, ref, by.inputs, nil)
	}
	return r
}

// workflow runs the jobs that need no other first. granted is nil unless another workflow called this one.
func (r *run) workflow(w workflow, ref string, inputs map[string]any, granted map[string]string) {
	c := contexts{"inputs": inputs, "secrets": map[string]any{"ANTHROPIC_API_KEY": "test"}, "github": map[string]any{
		"token": jobToken, "event_name": r.event, "event": r.fields, "run_id": 7, "run_attempt": 1,
	}}
	names := slices.SortedFunc(maps.Keys(w.Jobs), func(a, b string) int { return cmp.Compare(w.Jobs[a].Needs, w.Jobs[b].Needs) })
	for _, name := range names {
		j := w.Jobs[name]
		for scope, level := range j.Permissions {
			if granted != nil && granted[scope] != level {
				r.t.Fatalf("job %s asks for %s: %s, which its caller doesn't give", name, scope, level)
			}
		}
		switch {
		case !c.holds(j.If, j.Needs != "" && len(r.failed) > 0):
		case j.Uses != "":
			r.call(j)
		default:
			r.steps(w, name, ref, c)
		}
	}
}

// call reads a reusable workflow from the git server, at the ref that the job names.
func (r *run) call(j job) {
	path, branch, _ := strings.Cut(j.Uses, "@")
	called := parse(r.t, r.sh(r.t, "git -C ../git/acme/shop show "+branch+":"+strings.TrimPrefix(path, oidctest.Repo+"/")))
	inputs := map[string]any{}
	for name, input := range called.On["workflow_call"].Inputs {
		inputs[name] = input["default"]
	}
	maps.Copy(inputs, j.With)
	r.workflow(called, path+"@refs/heads/"+branch, inputs, j.Permissions)
}

func (r *run) steps(w workflow, name, ref string, c contexts) {
	t, j, machine := r.t, w.Jobs[name], r.t.TempDir()
	if w.Defaults.Run.Shell != "bash" {
		t.Fatal("the runner knows only `shell: bash`")
	}
	r.jobs++
	env := r.machine(machine, name)
	if j.Permissions["id-token"] == "write" && !r.fromFork {
		env = append(env, r.issuer.Job(oidctest.Claims{"job_workflow_ref": ref, "event_name": r.event, "actor": r.actor})...)
	}
	outcomes, failed := map[string]any{}, false
	c["steps"] = outcomes
	for _, step := range j.Steps {
		if !c.holds(step.If, failed) {
			continue
		}
		if placeholder.MatchString(step.Run) {
			t.Fatalf("step %q has an expression in its script, where an event's text could become a command", step.Name)
		}
		cmd := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		cmd.Dir = filepath.Join(machine, "work")
		cmd.Env = slices.Concat(env, strings.Fields(read(t, machine, "temp/env")))
		for _, variables := range []map[string]string{w.Env, step.Env} {
			for name, value := range variables {
				cmd.Env = append(cmd.Env, name+"="+c.expand(value))
			}
		}
		said, err := cmd.CombinedOutput()
		r.log += fmt.Sprintf("== %s\n%s", step.Name, bytes.ToValidUTF8(said, nil))
		outcome := "success"
		if err != nil {
			outcome, failed = "failure", true
			r.failed = append(r.failed, step.Name)
		}
		outcomes[step.ID] = map[string]any{"outcome": outcome}
	}
	r.summary += read(t, machine, "temp/summary")
}

// machine makes a runner's folders under root, and returns its variables.
func (r *run) machine(root, jobName string) []string {
	for _, dir := range []string{"home", "work", "temp", "usr/local/bin"} {
		check(r.t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	for name, text := range map[string][]byte{"env": nil, "summary": nil, "event.json": r.payload} {
		check(r.t, os.WriteFile(filepath.Join(root, "temp", name), text, 0o600))
	}
	stubs := filepath.Join(programs.Root(r.t), "localstack/test/workflows/testdata")
	return append(programs.Env(filepath.Join(root, "home"), filepath.Join(stubs, "sudo"), filepath.Join(root, "usr/local/bin/countersign")),
		"MACHINE="+root, "STUBS="+stubs, "CI=true", "GITHUB_ACTIONS=true", "GIT_ALLOW_PROTOCOL=http", "GIT_TERMINAL_PROMPT=0",
		"GIT_DEFAULT_HASH=sha256", // as in Git 3.0
		"RUNNER_TEMP="+root+"/temp", "GITHUB_WORKSPACE="+root+"/work", "GITHUB_ENV="+root+"/temp/env",
		"GITHUB_STEP_SUMMARY="+root+"/temp/summary", "GITHUB_EVENT_PATH="+root+"/temp/event.json", "GITHUB_EVENT_NAME="+r.event,
		"GITHUB_SERVER_URL="+r.github.URL, "GITHUB_API_URL="+r.github.URL+"/api", "GITHUB_REPOSITORY="+oidctest.Repo,
		"GITHUB_WORKFLOW="+r.name, "GITHUB_JOB="+jobName, "GITHUB_RUN_ATTEMPT=1", "GITHUB_ACTOR="+r.actor)
}

// want requires that just those steps failed, and that the summary has each of the texts.
func (r *run) want(failed []string, inSummary ...string) {
	r.t.Helper()
	lacks := func(text string) bool { return !strings.Contains(r.summary, text) }
	if r.jobs == 0 || !slices.Equal(r.failed, failed) || slices.ContainsFunc(inSummary, lacks) {
		r.t.Fatalf("%d jobs ran and %q failed; want %q to fail, and %q in the summary\n%s\n== summary\n%s",
			r.jobs, r.failed, failed, inSummary, r.log, r.summary)
	}
}

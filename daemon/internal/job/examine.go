package job

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A Checker runs one named check, and reports whether it passed. A check returns what it found,
// or what would stop a job. What it tells [Spec.Notef] meanwhile would not.
type Checker func(name string, check func(context.Context) (found string, err error)) bool

// Examine makes the checks of [Prepare] one by one, and goes on where a job would stop. It starts no job.
// It returns the job's sandbox, or nil if none could be planned.
func Examine(spec Spec, check Checker) *sandbox.Sandbox {
	j := &Job{spec: spec, env: environment(spec), examining: true}
	defer func() { j.repo.Close() }()
	if !check("repository", j.examineRepo) {
		j.review = nil
	}
	hasGuard := j.review != nil && check("project", j.examineProject) && j.spec.Guard != ""
	confined := check("sandbox", j.examineSandbox)
	if j.review != nil && j.box != nil { // as in a job, since the sandbox refuses a folder that would take long to search
		check("policy", func(ctx context.Context) (string, error) {
			return "the policy files are the reviewed ones", spec.Gate.Admit(ctx, j.repo, j.review)
		})
	}
	if hasGuard {
		check("guard", func(ctx context.Context) (string, error) { return j.examineGuard(ctx, confined) })
	}
	if j.repo != nil {
		check("checkout", j.examineCheckout)
	}
	return j.box
}

func (j *Job) examineRepo(ctx context.Context) (found string, err error) {
	if err := j.openRepo(ctx); err != nil {
		return "", err
	}
	j.review, err = repopolicy.OpenReview(ctx, repopolicy.ReviewOptions{
		Repo: j.repo, Ref: j.spec.PolicyRef, Home: j.spec.Home, JobID: j.spec.ID, Offline: true, Notef: j.spec.Notef,
	})
	if err != nil || j.repo == nil {
		return "", err
	}
	if j.repo.Shallow() {
		j.spec.Notef("this clone is shallow, so a job may not find the reviewed commit; run `git fetch --unshallow`")
	}
	if j.repo.Partial() {
		j.spec.Notef("this clone is partial, and a job fetches no object that it lacks; " +
			"if one fails for that, clone again without --filter")
	}
	return fmt.Sprintf("%s, reviewed as of %s", j.repo.Top, j.review.Name()), nil
}

func (j *Job) examineProject(ctx context.Context) (string, error) {
	err := j.readProject(ctx)
	if errors.Is(err, ErrNoGuard) { // a job can bring its own
		j.spec.Guard = ""
		j.spec.Notef("%v", err)
		return "", nil
	}
	return "the guard is " + j.spec.Guard, err
}

func (j *Job) examineSandbox(ctx context.Context) (found string, err error) {
	j.box, err = j.spec.Confine(ctx, j.repo, j.project)
	if err != nil {
		return "", err
	}
	if err := j.trySandbox(); err != nil {
		return "", err
	}
	if !j.box.CanLayer() {
		j.spec.Notef("%s can't hold an overlay, so each guard waits for a full checkout; "+
			"put KOLO_HOME on a local file system, such as ext4", j.spec.Home.Dir)
	}
	return "it starts, with overlays", nil
}

func (j *Job) examineGuard(ctx context.Context, confined bool) (string, error) {
	if err := j.checkCommand(ctx, j.spec.Guard, j.env); err != nil {
		return "", err
	}
	env, dropped := guardEnvironment(j.env)
	if len(dropped) > 0 {
		j.spec.Notef("the guard won't get %q, since that could change what its tests check; "+
			"set it in the guard: 'NAME=value make test'", dropped)
	}
	if !confined {
		return "its first program is installed", nil
	}
	for i, name := range programsOf(j.spec.Guard) {
		complaint, err := j.tryProgram(ctx, fmt.Sprint("program-", i), name, env)
		if err != nil {
			return "", err
		}
		if complaint == "" {
			continue
		}
		path, err := exec.LookPath(name)
		if err != nil {
			j.spec.Notef("there is no program %q; install it, unless the guard itself does", name)
			continue
		}
		return "", fmt.Errorf("%s doesn't start inside the sandbox: %s\nList what it needs under sandbox.readable in %s",
			path, complaint, j.spec.Home.ConfigFile())
	}
	return "its programs start inside the sandbox", nil
}

// programsOf returns the plain names by which a shell command runs programs of the host.
func programsOf(command string) (names []string) {
	for _, argv := range simpleCommands(command) {
		name := argv[0]
		if name != "" && (filepath.IsAbs(name) || !strings.ContainsAny(name, `/\*?[~`)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// tryProgram asks a program for its version, where it can keep no write. It returns a complaint only
// if the program, its interpreter or a library is missing: many start well and refuse that flag.
func (j *Job) tryProgram(ctx context.Context, layer, name string, env []string) (complaint string, err error) {
	const script = `path=$(command -v "$0") || { echo "not found" >&2; exit 127; }; case $path in /*) "$path" --version; esac`
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var output tail
	launch := j.box.Launcher(sandbox.Step{Role: sandbox.Guard, Layer: layer})
	err = launch.Call(ctx, proc.Command{Argv: []string{shellPath, "-c", script, name}, Dir: j.spec.Dir, Env: env, Stderr: &output})
	exit, ran := errors.AsType[*exec.ExitError](err)
	if !ran {
		return "", err
	}
	if exit.ExitCode() != 126 && exit.ExitCode() != 127 {
		return "", nil
	}
	return record.Clip(strings.Join(strings.Fields(fmt.Sprintf("%s (%v)", string(output), exit)), " "), 300), nil
}

func (j *Job) examineCheckout(ctx context.Context) (string, error) {
	folders, err := j.repo.IgnoredDependencies(ctx)
	if err != nil || len(folders) == 0 {
		return "it lacks no folder of dependencies", err
	}
	folders = folders[:min(len(folders), 5)]
	installs := func(word string) bool {
		return slices.Contains([]string{"install", "ci", "sync", "venv", "deps.get", "uv"}, word)
	}
	if !slices.ContainsFunc(strings.Fields(strings.ReplaceAll(j.spec.Guard, ";", " ")), installs) {
		j.spec.Notef("git ignores %q, so the clean checkout lacks that; if the guard needs it, install it there, "+
			"as in `guard: \"npm ci && npm test\"` in %s", folders, state.ProjectFile)
	}
	return fmt.Sprintf("it lacks %q, and the guard has a step that installs", folders), nil
}

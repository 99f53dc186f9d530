package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// preflight finds the mistakes in a job's commands that would otherwise show only
// after the agent's work, as a failure that stays on record.
func (j *Job) preflight(ctx context.Context) error {
	if err := j.checkAgent(); err != nil {
		return err
	}
	if j.spec.InSession && j.spec.Agent != nil { // its guard is checked when a test is asked for
		return nil
	}
	check := func(flag, command string, env []string) error {
		if err := j.checkCommand(ctx, command, env); err != nil {
			return fmt.Errorf("can't run %s: %w", flag, err)
		}
		return nil
	}
	return errors.Join(
		check("--guard", j.spec.Guard, j.env),
		check("--critic", j.spec.Critic, j.env),
		check("--deliver", j.spec.Deliver, j.deliveryEnv),
	)
}

func (j *Job) checkAgent() error {
	if j.spec.Agent == nil {
		return nil
	}
	name := j.spec.Agent[0]
	program, here := name, filepath.Join(j.spec.Dir, name)
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		program = here
	}
	_, err := exec.LookPath(program)
	if err == nil {
		return j.checkPrompt()
	}
	remedy := "install it, or give its path"
	switch _, notHere := os.Stat(here); {
	case errors.Is(err, fs.ErrPermission):
		remedy = "make it executable with `chmod +x`"
	case notHere == nil && program == name:
		remedy = "for the file in this folder, write ./" + name
	case strings.Contains(name, "="):
		remedy = "set variables before `countersign`, or start the agent with `env`"
	case strings.Contains(name, " "):
		remedy = "give the program and its arguments as separate words, without quotes around them all"
	}
	return fmt.Errorf("can't run the agent %q: %w; %s", name, errors.Unwrap(err), remedy)
}

// checkPrompt refuses an agent that would get the placeholder in place of its task.
func (j *Job) checkPrompt() error {
	if j.spec.InSession || slices.Contains(j.spec.Agent, promptArgument) || strings.Contains(j.spec.Intent.Task.Or(""), promptArgument) {
		return nil
	}
	for _, arg := range j.spec.Agent {
		if strings.Contains(strings.ReplaceAll(arg, "$"+promptArgument, ""), promptArgument) && !strings.Contains(arg, "COUNTERSIGN_TASK") {
			return fmt.Errorf(`%s stands for the task only as a whole argument of the agent; within a script, use "$COUNTERSIGN_TASK"`,
				promptArgument)
		}
	}
	return nil
}

// checkCommand looks at a shell command's syntax and first program, and runs none of it.
// Asking the shell takes a process, so it only gets the last word on a doubt.
func (j *Job) checkCommand(ctx context.Context, command string, env []string) error {
	var complaint strings.Builder
	shellRefuses := func(args ...string) bool {
		argv := append([]string{shellPath}, args...)
		err := proc.Launcher(nil).Call(ctx, proc.Command{Argv: argv, Dir: j.spec.Dir, Env: env, Stderr: &complaint})
		_, refused := errors.AsType[*exec.ExitError](err)
		return refused
	}
	script, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(command), "")
	if err != nil {
		if shellRefuses("-n", "-c", command) {
			return errors.New(strings.TrimSpace(complaint.String()))
		}
		return nil
	}
	name, path := firstProgram(script), filepath.SplitList(proc.Getenv(env, "PATH"))
	if name == "" || strings.ContainsAny(name, `/\*?[~`) || slices.ContainsFunc(path, j.leadsIntoTree) {
		return nil
	}
	found := slices.ContainsFunc(path, func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, name))
		return err == nil
	})
	if !found && shellRefuses("-c", `command -v "$0"`, name) {
		return fmt.Errorf("there is no program %q in its PATH; "+
			"install it, give its path or, if the agent will install it, start the command with `env`", name)
	}
	return nil
}

// firstProgram returns the word that a script starts with, if it is plain and must be found for the script to go on.
func firstProgram(script *syntax.File) string {
	if len(script.Stmts) == 0 {
		return ""
	}
	for first := script.Stmts[0]; !first.Negated; {
		if list, ok := first.Cmd.(*syntax.BinaryCmd); ok && list.Op != syntax.OrStmt {
			first = list.X
		} else if call, ok := first.Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 0 {
			return call.Args[0].Lit()
		} else {
			break
		}
	}
	return ""
}

package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// The delivery has the user's credentials and works in the agent's tree, so
// nothing in that tree may run unless the delivery's command names it.

// codePaths are the variables by which a shell, git and their like find code.
var codePaths = strings.Fields(`PATH LD_LIBRARY_PATH BASH_ENV PYTHONPATH NODE_PATH GEM_PATH RUBYLIB PERL5LIB`)

// deliveryEnvironment leaves out the search paths that lead into the work tree, as an
// activated .venv does. Call it before the agent starts, which could redirect a link.
func (j *Job) deliveryEnvironment() (env []string) {
	for _, v := range j.env {
		if name, value, _ := strings.Cut(v, "="); j.spec.Confine != nil && slices.Contains(codePaths, name) {
			paths := slices.DeleteFunc(filepath.SplitList(value), j.leadsIntoTree)
			if len(paths) == 0 { // an empty list would mean the current folder
				continue
			}
			v = name + "=" + strings.Join(paths, string(filepath.ListSeparator))
		}
		env = append(env, v)
	}
	return append(env, deliveryVariables(j.spec.Env)...)
}

// leadsIntoTree reports whether the agent could put something at a search path's entry.
func (j *Job) leadsIntoTree(path string) bool {
	top := fspath.Real(j.spec.Dir)
	if j.repo != nil {
		top = j.repo.Top
	}
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if fspath.Inside(fspath.Real(path), top) {
			return true
		}
	}
	return !filepath.IsAbs(path)
}

// disableGitHooks checks the settings that the delivery's git will read, and returns the
// variables that switch its hooks off. Most hooks run code from the work tree.
func (j *Job) disableGitHooks(ctx context.Context) ([]string, error) {
	if j.box == nil || j.repo == nil {
		return nil, nil
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	// Git LFS would take /dev/null for a folder of the work tree, and fill it.
	hooks := filepath.Join(j.inputDir(), "hooks")
	err := errors.Join(j.repo.CheckPlanted(ctx), os.MkdirAll(hooks, 0o700))
	if err == nil && j.repo.UsesLFS() {
		const prePush = "#!/bin/sh\nexec git lfs pre-push \"$@\"\n"
		err = os.WriteFile(filepath.Join(hooks, "pre-push"), []byte(prePush), 0o700) //nolint:gosec // it is a program
	}
	n, _ := strconv.Atoi(proc.Getenv(j.deliveryEnv, "GIT_CONFIG_COUNT"))
	return []string{
		fmt.Sprint("GIT_CONFIG_COUNT=", n+1), fmt.Sprintf("GIT_CONFIG_KEY_%d=core.hooksPath", n), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, hooks),
	}, err
}

package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/suite"
	"github.com/countersign/countersign/shared/record"
)

// ErrNoGuard reports a job that has no guard of its own, in a project that names none.
var ErrNoGuard = errors.New("there is no guard to check the result")

// readProject takes the project's settings from the reviewed commit or, until that has any, from the file as the job finds it.
func (j *Job) readProject(ctx context.Context) (err error) {
	top := j.spec.Dir
	if j.repo != nil {
		top = j.repo.Top
	}
	// A broken copy is refused even where it doesn't count yet, since merging it would stop every job.
	j.project, err = checked(state.LoadProject(top))
	if err != nil {
		return err
	}
	if j.spec.ProjectAtTip {
		j.project, err = j.projectAtTip(ctx)
	} else {
		err = j.preferReviewed(ctx, top)
	}
	if err != nil {
		return err
	}
	if j.spec.Guard == "" {
		j.spec.Guard, j.guardDir = j.project.Guard, "."
	}
	if strings.TrimSpace(j.spec.Guard) == "" && !j.spec.InSession {
		return ErrNoGuard
	}
	return nil
}

// projectAtTip never falls back on the work tree's copy, which is a pull request's.
func (j *Job) projectAtTip(ctx context.Context) (state.Project, error) {
	text, err := j.fileAt(ctx, j.review.Tip, state.ProjectFile)
	if errors.Is(err, fs.ErrNotExist) {
		return state.Project{}, fmt.Errorf("the base has no %s; write one with `countersign init`, and merge it first", state.ProjectFile)
	}
	if err != nil {
		return state.Project{}, err
	}
	return checked(state.ReadProject(bytes.NewReader(text), fmt.Sprintf("in the base %.12s", j.review.Tip)))
}

// preferReviewed takes the reviewed commit's settings. If those are broken it keeps
// the work tree's, or the change that mends them could never be tested.
func (j *Job) preferReviewed(ctx context.Context, top string) error {
	text, err := j.fileAt(ctx, j.review.Commit, state.ProjectFile)
	if err != nil {
		return durable.UnlessAbsent(err)
	}
	reviewed, err := checked(state.ReadProject(bytes.NewReader(text), fmt.Sprintf("in the reviewed commit %.12s", j.review.Commit)))
	if err == nil {
		j.project = reviewed
		return nil
	}
	if _, missing := os.Lstat(filepath.Join(top, state.ProjectFile)); missing != nil {
		return err
	}
	j.spec.Notef("%s is broken in the reviewed commit, so this job goes by the copy in the work tree", state.ProjectFile)
	return nil
}

// checked refuses settings that parse, but that no job could use.
func checked(p state.Project, err error) (state.Project, error) {
	if err != nil {
		return p, err
	}
	if err := suite.CheckPatterns(p.Suite); err != nil {
		return p, fmt.Errorf("%s, %w", state.ProjectFile, err)
	}
	if len(p.Guard) > record.MaxCommand {
		return p, fmt.Errorf("the guard in %s is over the limit of %d KiB; put it in a script", state.ProjectFile, record.MaxCommand>>10)
	}
	return p, nil
}

func (j *Job) fileAt(ctx context.Context, commit, name string) ([]byte, error) {
	if commit == "" {
		return nil, fs.ErrNotExist
	}
	objects, err := j.repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	tree, err := objects.Tree(commit)
	if err != nil {
		return nil, err
	}
	return tree.ReadFile(name)
}

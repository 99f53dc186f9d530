package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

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
	text, err := j.reviewedFile(ctx, state.ProjectFile)
	if err == nil {
		j.project, err = state.ReadProject(bytes.NewReader(text), fmt.Sprintf("in the reviewed commit %.12s", j.review.Commit))
	} else if errors.Is(err, fs.ErrNotExist) {
		j.project, err = state.LoadProject(top)
	}
	if err != nil {
		return err
	}
	if _, err := suite.Compare(nil, nil, nil, suite.Guard{Patterns: j.project.Suite}); err != nil {
		return fmt.Errorf("%s, %w", filepath.Join(top, state.ProjectFile), err)
	}
	if j.spec.Guard == "" {
		j.spec.Guard, j.guardDir = j.project.Guard, "."
	}
	if len(j.spec.Guard) > record.MaxCommand {
		return fmt.Errorf("the guard in %s is over the limit of %d KiB; put it in a script", state.ProjectFile, record.MaxCommand>>10)
	}
	if strings.TrimSpace(j.spec.Guard) == "" {
		return ErrNoGuard
	}
	return nil
}

func (j *Job) reviewedFile(ctx context.Context, name string) ([]byte, error) {
	if j.review.Commit == "" {
		return nil, fs.ErrNotExist
	}
	objects, err := j.repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	tree, err := objects.Tree(j.review.Commit)
	if err != nil {
		return nil, err
	}
	return tree.ReadFile(name)
}

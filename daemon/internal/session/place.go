package session

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxTrees bounds the work trees that one event can bring into a turn, and the paths of it that are looked at.
const maxTrees = 8

// places returns the recorded work trees that an event is in. s may be nil. Only on a limited host does it run git.
func (r Recorder) places(ctx context.Context, s *session, e agent.Event) (tops []string, err error) {
	if r.Run != nil {
		return []string{r.Run.Top}, nil
	}
	dirs := []string{e.Cwd}
	if e.Use.Refusal == "" {
		for _, path := range e.Use.Writes[:min(len(e.Use.Writes), maxTrees-1)] {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	for i, dir := range dirs {
		top := topOf(dir)
		if i == 0 && s != nil && s.Active && !s.Away && isDetour(s.Top, top) {
			top = s.Top
		}
		if top == "" || slices.Contains(tops, top) {
			continue
		}
		recorded, unsure := r.isRecorded(ctx, s, top)
		err = errors.Join(err, unsure)
		if recorded {
			tops = append(tops, top)
		}
	}
	return tops, err
}

// isDetour reports whether an agent that has gone from one work tree to another is still at work on the first.
// So it is in no repository, as in /tmp, and in one below that is no project of its own, such as a submodule.
func isDetour(from, to string) bool {
	return to == "" || fspath.Inside(to, from) && !exists(filepath.Join(to, state.ProjectFile))
}

// isRecorded stays true for the tree that a session is in, so that its agent can't end the recording by changing the project file.
func (r Recorder) isRecorded(ctx context.Context, s *session, top string) (bool, error) {
	if s != nil && s.Open != nil && s.Open.tree(top) != nil {
		return true, nil
	}
	stays := s != nil && s.Active && s.Top == top
	if !stays && !exists(filepath.Join(top, state.ProjectFile)) {
		return false, nil
	}
	e, err := r.Home.Enrolment()
	switch {
	case errors.Is(err, state.ErrNotEnrolled):
		return false, nil
	case err != nil:
		return false, err
	case e.OfAnotherJob(): // as on a fresh runner
		return false, nil
	case stays && s.Org == e.OrgID:
		return true, nil
	}
	project, err := state.LoadProject(top)
	if err != nil || project.Org != e.OrgID {
		return false, err
	}
	return mayAttest(ctx, e, top)
}

// mayAttest reports whether the host's enrolment covers the repository at top.
func mayAttest(ctx context.Context, e *state.Enrolment, top string) (bool, error) {
	if len(e.Repos) == 0 {
		return true, nil
	}
	remote, err := git.History{Dir: top}.Remote(ctx)
	return err == nil && wire.Covers(e.Repos, record.RepoName(remote)), err
}

// topOf returns the top of the work tree around dir, or "".
func topOf(dir string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	for dir = fspath.Real(dir); !exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// orgOf returns "" if the enrolment can't be read.
func orgOf(h state.Home) string {
	e, err := h.Enrolment()
	if err != nil {
		return ""
	}
	return e.OrgID
}

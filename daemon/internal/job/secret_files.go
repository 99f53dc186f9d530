package job

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
)

// A job can't read the work tree's secret files, but it can add them or edit .gitignore, and leave the
// rest to the delivery or to the next job. So they are noted until a job is seen to have left them ignored.

const ignoreAgain = "put .gitignore back, and take them out of the index with `git rm --cached`"

// noteSecretFiles comes before the agent, so that the note outlasts a job that is killed.
func (j *Job) noteSecretFiles() error {
	if j.box == nil || j.repo == nil || len(j.box.SecretFiles()) == 0 {
		return nil
	}
	note := j.spec.Home.SecretFiles(j.repo.Top)
	if err := durable.MkdirAll(filepath.Dir(note)); err != nil {
		return err
	}
	return durable.WriteFile(note, []byte(strings.Join(j.box.SecretFiles(), "\x00")))
}

// checkSecretFiles reports the secret files that git no longer ignores.
func (j *Job) checkSecretFiles(ctx context.Context) error {
	if j.box == nil || j.repo == nil || len(j.box.SecretFiles()) == 0 {
		return nil
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	paths, err := j.repo.WouldCommit(ctx, j.box.SecretFiles())
	if err != nil {
		return fmt.Errorf("can't tell whether git still ignores the work tree's secret files: %w", err)
	}
	if len(paths) > 0 {
		return fmt.Errorf("the job made git stop ignoring %q, so a commit would hold those secrets; %s", paths, ignoreAgain)
	}
	return nil
}

// settleSecretFiles drops the note after the job's last step, or else tells the user why it stays.
func (j *Job) settleSecretFiles(ctx context.Context) {
	if j.box == nil || j.repo == nil || j.leftRunning {
		return
	}
	if err := j.checkSecretFiles(ctx); err != nil {
		j.spec.Notef("%v", err)
		return
	}
	_ = os.Remove(j.spec.Home.SecretFiles(j.repo.Top)) // one that stays costs the next job a check
}

// checkEarlierSecrets comes before the repository is opened, which stores every file that git doesn't ignore.
func (j *Job) checkEarlierSecrets(ctx context.Context) error {
	for top := fspath.Real(j.spec.Dir); top != filepath.Dir(top); top = filepath.Dir(top) {
		note := j.spec.Home.SecretFiles(top)
		text, err := os.ReadFile(note)
		if err != nil {
			continue
		}
		paths, err := git.WouldCommit(ctx, top, strings.Split(string(text), "\x00"))
		if err != nil {
			return fmt.Errorf("can't tell whether git still ignores the secret files in %s: %w\nIf it is no repository now, remove %s",
				top, err, note)
		}
		if len(paths) > 0 {
			return fmt.Errorf("git has stopped ignoring %q since an earlier job began, so this one could read those secrets; "+
				"%s. If they belong in git, remove %s", paths, ignoreAgain, note)
		}
	}
	return nil
}

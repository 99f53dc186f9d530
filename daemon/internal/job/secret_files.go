package job

import (
	"context"
	"fmt"
)

// checkSecretFiles reports the secret files that git no longer ignores. A job can't read
// them, but it can add them or edit .gitignore, and leave the commit to whoever can.
func (j *Job) checkSecretFiles(ctx context.Context) error {
	if j.box == nil || j.repo == nil || j.leftRunning {
		return nil
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	paths, err := j.repo.WouldCommit(ctx, j.box.SecretFiles())
	if err != nil {
		return fmt.Errorf("can't tell whether git still ignores the work tree's secret files: %w", err)
	}
	if len(paths) > 0 {
		return fmt.Errorf("the job made git stop ignoring %q, so a commit would hold those secrets and the next job could read them; "+
			"put .gitignore back, and take them out of the index with `git rm --cached`", paths)
	}
	return nil
}

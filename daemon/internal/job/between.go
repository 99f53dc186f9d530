package job

import (
	"context"
	"errors"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// Between describes the work that was done in the work tree at top from one moment to another, as a job's record would.
// It reads only git's objects, so it may be called long afterwards, and it runs no program that the repository names.
func Between(_ context.Context, _ state.Home, _ string, _, _ git.Moment) (record.Subject, error) {
	return record.Subject{}, errors.ErrUnsupported
}

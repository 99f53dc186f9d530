package git

import (
	"context"
	"strings"
)

// DefaultBranch returns the branch that [History.RemoteHead] stands for, such as main, or "" if the clone doesn't say.
func (h History) DefaultBranch(ctx context.Context) (string, error) {
	head, err := h.RemoteHead(ctx)
	if err != nil {
		return "", err
	}
	head = "refs/remotes/" + head
	target, err := h.git().lookup(ctx, "symbolic-ref", "--quiet", head)
	return strings.TrimPrefix(target, strings.TrimSuffix(head, "HEAD")), err
}

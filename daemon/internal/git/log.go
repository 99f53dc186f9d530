package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// A LogEntry is a commit with what it says of itself.
type LogEntry struct {
	Commit
	// Author is "name <address>", as the commit has it.
	Author  string
	Message string
}

// Log lists every commit that head has and base lacks, parents first. More than limit are an error.
func (h History) Log(ctx context.Context, base, head string, limit int) ([]LogEntry, error) {
	const fields = 4
	out, err := h.git().text(ctx, "rev-list", "--topo-order", "--reverse", "--no-commit-header", "--encoding=UTF-8",
		"--format=%H %T %P%x00%s%x00%an <%ae>%x00%B%x00", "--max-count="+strconv.Itoa(limit+1),
		"--end-of-options", head, "^"+base, "--")
	if err != nil {
		return nil, err
	}
	var entries []LogEntry
	for part := range slices.Chunk(strings.Split(strings.ToValidUTF8(out, "\uFFFD"), "\x00"), fields) {
		if len(part) < fields { // what follows the last commit
			break
		}
		id := strings.Fields(part[0])
		entries = append(entries, LogEntry{
			Commit: Commit{ID: id[0], Tree: id[1], Parents: id[2:], Subject: record.Clip(redact.String(strings.TrimSpace(part[1])), 200)},
			Author: part[2], Message: part[3],
		})
	}
	if len(entries) > limit {
		return nil, fmt.Errorf("%.12s..%.12s holds more than %d commits; check that the base is right, or squash or split the work",
			base, head, limit)
	}
	return entries, nil
}

package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// maxForgeName leaves room in a record's id for the longest review's.
const maxForgeName = 40

var notInForgeName = regexp.MustCompile(`[^a-z0-9.-]`)

// newRecord starts a forge record. Its id is made of what the event signs, so a redelivery adds nothing.
func newRecord(org, repo string, repoID int64, event, name, at string) record.Forge {
	host, _, _ := strings.Cut(strings.ToLower(repo), "/")
	host = cmp.Or(notInForgeName.ReplaceAllString(host, "-"), record.Unknown)
	id := fmt.Sprintf("frg_%.*s_%d_%s_%s", maxForgeName, host, repoID, event, name)
	return record.Forge{
		Header: record.Header{Ver: record.VerForge, RecordID: id, OrgID: org},
		Event:  event, Repo: record.Known(repo), RepoID: record.Known(repoID), At: record.Known(at),
	}
}

// accept stores a record, and with it other writes. Sealing it now only saves waiting for the sweep.
func (m *Matcher) accept(ctx context.Context, f record.Forge, with ...table.Write) error {
	if f.RepoID.Or(0) < 1 {
		return fmt.Errorf("%w: it lacks the repository's id", ErrInvalid)
	}
	if err := f.Validate(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err := m.store(ctx, append(with, put(unsealedKey(f), f, time.Time{}))...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sealTime)
	defer cancel()
	if err := m.seal(ctx, f); err != nil {
		m.log.WarnContext(ctx, "a forge record is left to the sweep", "org", f.OrgID, "record", f.RecordID, "error", err)
	}
	return nil
}

// sealStored is seal for an item that a request left behind.
func (m *Matcher) sealStored(ctx context.Context, item table.Item) error {
	var f record.Forge
	if json.Unmarshal(item.Data, &f) != nil || f.Validate() != nil || unsealedKey(f) != item.Key {
		turns.DropStray(ctx, m.table, m.log, item.Key)
		return nil
	}
	return m.seal(ctx, f)
}

// seal appends a stored record, and forgets it once the chain has it and its names are noted.
func (m *Matcher) seal(ctx context.Context, f record.Forge) error {
	pr := f.PullRequest.Or(record.PullRequest{})
	if merge, ok := f.Merge.Get(); ok {
		reviews, err := m.standing(ctx, pullID{f.OrgID, f.RepoID.Or(0), pr.Number.Or(0)}, f.At.Or(""))
		if err != nil {
			return err
		}
		merge.Reviews = reviews
		f.Merge = record.Known(merge)
	}
	entry, err := ledger.Forge(f)
	if err != nil {
		return err
	}
	// The names go first, for a gate that waits for this record, but their failure doesn't keep it out.
	namesErr := m.noteNames(ctx, f.OrgID, f.RepoID.Or(0), f.Repo.Or(""), pr, f.At.Or(""))
	result := m.ledger.Append(ctx, f.OrgID, entry)[0]
	// A conflict is this very event, sealed earlier with the reviews or the name of that time.
	if !errors.Is(result.Err, ledger.ErrConflict) && result.Sealed == nil || namesErr != nil {
		return errors.Join(result.Err, namesErr)
	}
	return table.CommitWhenFree(ctx, m.table, table.Write{Op: table.Delete, Item: table.Item{Key: unsealedKey(f)}})
}

// noteNames lets jobs and gates find each other across a rename or a fork.
func (m *Matcher) noteNames(ctx context.Context, org string, repoID int64, repo string, pr record.PullRequest, at string) error {
	ctx, cancel := context.WithTimeout(ctx, sealTime)
	defer cancel()
	seen, err := time.Parse(time.RFC3339, at)
	if err != nil {
		seen = time.Now()
	}
	return m.ledger.NoteNames(ctx, org, ledger.Sighting{
		RepoID: repoID, Repo: repo, At: seen, Fork: pr.HeadRepo.Or(""), Author: pr.Author.Or(""),
	})
}

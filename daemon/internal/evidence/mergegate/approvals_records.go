package mergegate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// splitPullURL returns the parts of a pull request's URL, or three empty strings. It drops what a browser adds, such as /files.
func splitPullURL(url string) (scheme, repo, number string) {
	parts := regexp.MustCompile(`^(https?://)([\w.:-]+(?:/[\w.-]+){2,})/pull/(\d{1,18})(?:[/?#].*)?$`).FindStringSubmatch(url)
	if parts == nil || len(url) > record.MaxName {
		return "", "", ""
	}
	return parts[1], parts[2], parts[3]
}

// PullURL returns a pull request's URL as the forge writes it, or "" if it is not one.
func PullURL(pasted string) string {
	scheme, repo, number := splitPullURL(pasted)
	if repo == "" {
		return ""
	}
	return scheme + repo + "/pull/" + number
}

// A sealedReview is a review's record, not verified yet.
type sealedReview struct {
	record.Forge
	pull   record.PullRequest
	review record.ForgeReview
	stored []byte
}

// A sealedVerdict is a verdict's record, not verified yet.
type sealedVerdict struct {
	record.Verdict
	stored []byte
}

// pullRecords are the reviews and verdicts among the records that were fetched, each once.
type pullRecords struct {
	reviews  []sealedReview
	verdicts []sealedVerdict
	seen     map[string]bool
}

func (p *pullRecords) add(stored []byte) {
	var header record.Header
	if json.Unmarshal(stored, &header) != nil || p.seen[header.RecordID] {
		return
	}
	if p.seen == nil {
		p.seen = map[string]bool{}
	}
	p.seen[header.RecordID] = true
	var f record.Forge
	var v record.Verdict
	switch {
	case header.Ver == record.VerForge && json.Unmarshal(stored, &f) == nil && f.Event == record.EventReview:
		p.reviews = append(p.reviews, sealedReview{f, f.PullRequest.Or(record.PullRequest{}), f.Review.Or(record.ForgeReview{}), stored})
	case header.Ver == record.VerVerdict && json.Unmarshal(stored, &v) == nil:
		p.verdicts = append(p.verdicts, sealedVerdict{v, stored})
	}
}

// keepOf drops the records of any repository but the one with those names.
func (p *pullRecords) keepOf(names []string) {
	other := func(repo record.Text) bool { return !hasName(names, repo.Or("")) }
	p.verdicts = slices.DeleteFunc(p.verdicts, func(v sealedVerdict) bool { return other(v.Repo) })
	p.reviews = slices.DeleteFunc(p.reviews, func(r sealedReview) bool { return other(r.Repo) })
	if len(p.reviews) == 0 {
		return
	}
	// A name passes from one repository to another, whose pull requests have the same numbers. The newest use of the present name decides.
	rank := func(r sealedReview) int {
		return -slices.IndexFunc(names, func(n string) bool { return record.SameName(n, r.Repo.Or("")) })
	}
	id := slices.MaxFunc(p.reviews, func(a, b sealedReview) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Seq, b.Seq))
	}).RepoID
	p.reviews = slices.DeleteFunc(p.reviews, func(r sealedReview) bool { return r.RepoID != id })
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return record.SameName(n, name) })
}

// listPull adds all the records of one pull request.
func (g Gate) listPull(ctx context.Context, url string, into *pullRecords) error {
	n := 0
	for stored, err := range g.API.List(ctx, client.Filter{PR: url, Limit: wire.MaxLimit}) {
		if err != nil {
			return err
		}
		n++
		if n > maxListed {
			return fmt.Errorf("%s has more than %d records, and any of them could take an approval back; open a new pull request", url, maxListed)
		}
		into.add(stored)
	}
	return nil
}

// findInto adds the records that the keys find. One that is cut only loses approvals, since objections are listed by pull request.
func (g Gate) findInto(ctx context.Context, keys []wire.Key, into *pullRecords) error {
	found, _, err := g.API.Find(ctx, keys)
	for _, stored := range found {
		into.add(stored)
	}
	return err
}

// signatureOf returns why a record's signatures don't verify, or "". It follows the control plane to a newer key.
func (g Gate) signatureOf(ctx context.Context, stored []byte) (fault string, err error) {
	trust := verify.Options{Keys: g.Keys, Org: g.Org, Hosts: g.Hosts}
	_, failure := verify.Record(stored, trust)
	if verify.RuleOf(failure) == verify.RuleUnknownKey {
		published, err := g.API.Keys(ctx)
		if err != nil {
			return "", err
		}
		trust.Keys = trust.Keys.Follow(published)
		_, failure = verify.Record(stored, trust)
	}
	if failure == nil {
		return "", nil
	}
	return failure.Error(), nil
}

// samePerson compares GitHub users, with or without the gh: before them.
func samePerson(a, b string) bool {
	return strings.EqualFold(strings.TrimPrefix(a, wire.LoginPrefix), strings.TrimPrefix(b, wire.LoginPrefix))
}

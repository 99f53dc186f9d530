package mergegate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
)

// VerdictOf returns a report as the record that a host seals. Its fleets are the base's, whatever the gate was given.
func (g Gate) VerdictOf(ctx context.Context, target *Target, r *PullReport, reportOnly bool) (record.Verdict, error) {
	project, err := target.Project(ctx)
	if err != nil {
		return record.Verdict{}, err
	}
	project = cmp.Or(project, &state.Project{})
	digest, err := target.projectDigest(ctx)
	if err != nil {
		return record.Verdict{}, err
	}
	v := record.Verdict{
		Header: record.Header{OrgID: g.Org},
		At:     record.Known(time.Now().UTC().Format(time.RFC3339)),
		Repo:   record.Known(r.Repo), PRURL: record.Known(r.PRURL),
		Base: record.Known(r.Base.Commit), Head: record.Known(r.Head), HeadTree: record.Known(r.HeadTree), Patch: record.Known(r.Patch),
		Gate: record.GateTerms{
			Project: record.Known(digest), Test: record.Known(cmp.Or(g.Terms.Test, record.TestAgent)),
			Fleets: record.Known(project.Gate.Fleets), Flags: record.Known(g.looseningFlags(project, reportOnly && !r.OK)),
		},
		OK: record.Known(r.OK), Approvers: record.Known(r.Approvers),
	}
	var commits []record.JudgedCommit
	var jobs, tests []string
	for _, c := range r.Commits {
		commits = append(commits, record.JudgedCommit{Commit: c.ID, Origin: c.Origin, Jobs: record.Known(c.Jobs)})
		jobs = append(jobs, c.Jobs...)
	}
	for _, pass := range r.Passes {
		tests = append(tests, pass.ID)
	}
	var problems []record.Problem
	for _, p := range slices.Concat(r.Problems, r.Cured) {
		problems = append(problems, record.Problem{
			Code: p.Code, Commit: record.Known(p.Commit), Job: record.Known(p.Job), Detail: record.Known(p.Detail), CuredBy: record.Known(p.CuredBy),
		})
	}
	v.Commits, v.Problems = record.Known(commits), record.Known(problems)
	v.Jobs, v.Tests = record.Known(asSet(jobs)), record.Known(asSet(tests))
	return v, nil
}

func asSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// looseningFlags names the flags that asked for less than the project does. One that only repeats a setting is not among them.
// waived says that --report-only let a failing verdict through.
func (g Gate) looseningFlags(project *state.Project, waived bool) (flags []string) {
	t := g.Terms
	otherFleet := func(id string) bool { return !slices.Contains(project.Gate.Fleets, id) }
	otherKey := func(key keyset.Key) bool {
		return !slices.ContainsFunc(project.Keys, func(x string) bool {
			pinned, err := keyset.FromX(x)
			return err == nil && pinned.ID == key.ID
		})
	}
	for flag, given := range map[string]bool{
		"--accept":             len(t.Accept) > 0,
		"--allow-attest":       t.AllowAttest,
		"--allow-integrity":    len(t.AllowIntegrity) > 0,
		"--allow-no-sandbox":   t.AllowNoSandbox,
		"--allow-suite-change": t.AllowSuiteChange,
		"--allow-work-tree":    t.AllowWorkTree,
		"--dir":                path.Clean(t.Dir) != ".",
		"--fleet":              slices.ContainsFunc(t.Fleets, otherFleet),
		"--guard":              project.Guard != "" && t.Guard != project.Guard,
		"--keys":               len(project.Keys) > 0 && slices.ContainsFunc(g.Keys, otherKey),
		"--org":                project.Org != "" && g.Org != project.Org,
		"--report-only":        waived,
	} {
		if given {
			flags = append(flags, flag)
		}
	}
	return asSet(flags)
}

// projectDigest returns the digest of the project file that counts, or "" if there is none.
func (t *Target) projectDigest(ctx context.Context) (string, error) {
	objects, err := t.history.Objects(ctx)
	if err != nil {
		return "", err
	}
	defer objects.Close()
	tree, err := objects.Tree(t.projectFrom.Commit)
	if err != nil {
		return "", err
	}
	text, err := tree.ReadFile(state.ProjectFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return canon.Digest(text), err
}

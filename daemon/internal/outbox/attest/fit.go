package attest

import (
	"slices"
	"sort"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

const (
	// budget leaves room for exec_signature.
	budget = record.MaxAttestation - 256
	// maxSteps is more steps than the budget can hold, however short they are.
	maxSteps = 4096
)

// A draft is a record on its way to being signed.
type draft struct {
	record.Record
	trimmed []string
}

// A part is a piece of a record that can be shortened.
type part struct {
	name string
	// cut leaves at most n items or bytes, and reports whether there were more.
	// It replaces slices and never writes into them.
	cut func(r *record.Record, n int) bool
}

type paths = record.Fact[[]string]

var (
	files = counted("subject.files_touched", func(r *record.Record) (*paths, *record.Count) {
		return &r.Subject.FilesTouched, &r.Subject.FilesTouchedCount
	})
	policy = part{"execution.host.policy", func(r *record.Record, n int) bool { return cutList(&r.Execution.Host.Policy, n) }}
	steps  = part{"execution.workers[].steps", cutSteps}
	task   = part{"intent.task", func(r *record.Record, n int) bool { return cutText(&r.Intent.Task, n) }}
	prose  = part{"governing_spec.plan_summary", func(r *record.Record, n int) bool { return cutText(&r.GoverningSpec.PlanSummary, n) }}
	guard  = part{"verification.test_cmd and dir", func(r *record.Record, n int) bool {
		cmd, dir := cutText(&r.Verification.TestCmd, n), cutText(&r.Verification.Dir, n)
		return cmd || dir
	}}
	references = part{"governing_spec.reference_job_ids", func(r *record.Record, n int) bool {
		return dropList(&r.GoverningSpec.ReferenceJobIDs, n)
	}}
	changes = counted("subject.changes", func(r *record.Record) (*record.Fact[[]record.Change], *record.Count) {
		return &r.Subject.Changes, &r.Subject.FilesTouchedCount
	})
	earlier = counted("subject.earlier_files", func(r *record.Record) (*paths, *record.Count) {
		return &r.Subject.EarlierFiles, &r.Subject.EarlierFilesCount
	})
	untested = counted("subject.untested_work", func(r *record.Record) (*paths, *record.Count) {
		return &r.Subject.UntestedWork, &r.Subject.UntestedWorkCount
	})
	ignored = counted("subject.ignored_touched", func(r *record.Record) (*paths, *record.Count) {
		return &r.Subject.IgnoredTouched, &r.Subject.IgnoredTouchedCount
	})
	branches = counted("subject.branches_touched", func(r *record.Record) (*record.Fact[[]record.Branch], *record.Count) {
		return &r.Subject.BranchesTouched, &r.Subject.BranchesTouchedCount
	})
	policyEdits = counted("subject.policy_edits", func(r *record.Record) (*paths, *record.Count) {
		return &r.Subject.PolicyEdits, &r.Subject.PolicyEditsCount
	})
	overlaps = part{"subject.overlaps", func(r *record.Record, n int) bool { return cutList(&r.Subject.Overlaps, n) }}
	hosts    = counted("execution.sandbox.hosts", func(r *record.Record) (*record.Fact[[]record.NetworkHost], *record.Count) {
		return &r.Execution.Sandbox.Hosts, &r.Execution.Sandbox.HostsCount
	})
	suiteFiles = counted("verification.suite_files", func(r *record.Record) (*paths, *record.Count) {
		return &r.Verification.SuiteFiles, &r.Verification.SuiteFilesCount
	})
	workers = part{"execution.workers", func(r *record.Record, n int) bool { return dropList(&r.Execution.Workers, n) }}
)

// limit applies the format's own caps, before any work is spent on what they drop.
func (d *draft) limit() {
	// These come first, since they keep their counts.
	d.cut(files, record.MaxFilesTouched)
	d.cut(changes, record.MaxFilesTouched)
	d.cut(suiteFiles, record.MaxFilesTouched)
	d.cut(earlier, record.MaxEarlierFiles)
	d.cut(untested, record.MaxUntestedWork)
	d.cut(ignored, record.MaxSideEffects)
	d.cut(branches, record.MaxSideEffects)
	d.cut(hosts, record.MaxNetworkHosts)
	d.cut(policyEdits, record.MaxEarlierFiles)
	d.cut(overlaps, record.MaxSideEffects)
	d.trimmed = append(d.trimmed, d.CutLists()...)
	d.cut(steps, maxSteps)
}

// fit shortens parts until the record is within the budget. It first takes from
// what a reader would miss least, down to a floor, so that one huge part doesn't
// empty the others. What the last row leaves always fits.
func (d *draft) fit() {
	if fits(d.Record) {
		return
	}
	// Escaping can make a task six times its size. It may have half the room.
	d.shrink(task, 0, record.MaxTask, func(r record.Record) bool { return size(r.Intent.Task) <= budget/2+1024 })
	for _, stage := range []struct {
		part           part
		floor, ceiling int
	}{
		{changes, 100, record.MaxFilesTouched},
		{files, 100, record.MaxFilesTouched},
		{earlier, 0, record.MaxEarlierFiles},
		{policy, 20, record.MaxPolicyFiles},
		{steps, 8, maxSteps},
		{files, 0, 100},
		{changes, 0, 100},
		{suiteFiles, 0, record.MaxFilesTouched},
		{ignored, 0, record.MaxSideEffects},
		{branches, 0, record.MaxSideEffects},
		{hosts, 0, record.MaxNetworkHosts},
		{untested, 1, record.MaxUntestedWork},
		{overlaps, 1, record.MaxSideEffects},
		{policyEdits, 0, record.MaxEarlierFiles},
		{policy, 0, 20},
		{references, 0, budget},
		{steps, 0, 8},
		{prose, 1024, record.MaxCommand},
		{workers, 0, budget},
		{task, 1024, record.MaxTask},
		{guard, 1024, record.MaxCommand},
	} {
		if d.shrink(stage.part, stage.floor, stage.ceiling, fits) {
			return
		}
	}
}

// shrink keeps the most of p, and no less than floor, that satisfies ok. It
// reports whether ok now holds.
func (d *draft) shrink(p part, floor, ceiling int, ok func(record.Record) bool) bool {
	tooMany := func(extra int) bool {
		trial := d.Record
		p.cut(&trial, floor+extra)
		return !ok(trial)
	}
	if tooMany(0) {
		d.cut(p, floor)
		return false
	}
	d.cut(p, floor+sort.Search(ceiling-floor+1, tooMany)-1)
	return true
}

func (d *draft) cut(p part, n int) {
	if p.cut(&d.Record, n) {
		d.noteTrimmed(p.name)
	}
}

func (d *draft) noteTrimmed(name string) {
	if !slices.Contains(d.trimmed, name) {
		d.trimmed = append(d.trimmed, name)
	}
}

func fits(r record.Record) bool { return size(r) <= budget }

// size is that of the canonical form, which escapes and writes numbers the same way.
func size(v any) int {
	text, _ := json.Marshal(v) // signing reports what can't be written
	return len(text)
}

// counted is a list with a count beside it, by which a reader sees that it was cut.
func counted[T any](name string, members func(*record.Record) (*record.Fact[[]T], *record.Count)) part {
	return part{name, func(r *record.Record, n int) bool {
		list, count := members(r)
		listed := int64(len(list.Or(nil)))
		if !cutList(list, n) {
			return false
		}
		*count = record.Known(max(listed, count.Or(0)))
		return true
	}}
}

// cutSteps keeps how each worker began and how it ended; the numbers show the gap.
func cutSteps(r *record.Record, n int) (cut bool) {
	workers := slices.Clone(r.Execution.Workers.Or(nil))
	for i, w := range workers {
		if all := w.Steps.Or(nil); len(all) > n {
			workers[i].Steps = nonEmpty(slices.Concat(all[:n/2], all[len(all)-(n-n/2):]))
			cut = true
		}
	}
	if cut {
		r.Execution.Workers = record.Known(workers)
	}
	return cut
}

func cutList[T any](list *record.Fact[[]T], n int) bool {
	items := list.Or(nil)
	if len(items) > n {
		*list = nonEmpty(items[:n])
	}
	return len(items) > n
}

// dropList is for lists with no count beside them, where a part would pass for the whole.
func dropList[T any](list *record.Fact[[]T], n int) bool {
	return len(list.Or(nil)) > n && cutList(list, 0)
}

// nonEmpty makes a list that was cut to nothing unknown: empty would say there were none.
func nonEmpty[T any](items []T) record.Fact[[]T] {
	if len(items) == 0 {
		return record.Fact[[]T]{}
	}
	return record.Known(items)
}

func cutText(fact *record.Text, n int) bool {
	text := fact.Or("")
	*fact = record.Known(record.Shorten(text, n))
	return len(text) > n
}

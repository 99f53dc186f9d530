package verify

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// A Job is what verified records say of one job. Read its facts from here, and
// not from the file: these were decoded from the very bytes that were checked.
type Job struct {
	Record record.Record
	// Merges are those in the bundle, which can't show that the job has no other.
	Merges []record.Merge
	// Enrolment is the link that let the job's host in, if the bundle has it. Revocations are the newest of that host and of its invite.
	Enrolment   *record.Admin
	Revocations []record.Admin
	// Doubt is the revocation that puts the record in doubt. It is nil unless [Options.AllowDoubt] is set.
	Doubt *record.Admin
	// Texts and Hashes are those of the job's record and then of each merge.
	Texts  [][]byte
	Hashes []string
}

// loneJob returns the job of a file that holds only its record, or else nil.
func (c *chain) loneJob() *Job {
	job := &Job{}
	if c.verdict.Records != 1 || job.add(c.first, c.first.doc.Bytes(), c) != nil {
		return nil
	}
	return job
}

// add applies the rules between a bundle's records.
func (j *Job) add(r checked, text []byte, c *chain) *Failure {
	first := len(j.Texts) == 0
	ver, _ := r.doc.Text("ver")
	j.Texts, j.Hashes = append(j.Texts, text), append(j.Hashes, r.hash)
	switch {
	case r.seq == 0:
		return r.fail(RuleMixed, "records that Kiwi wrote (no seq) can't be in a bundle")
	case c.options.Org != "" && r.org != c.options.Org, !first && r.org != c.first.org:
		return r.fail(RuleOrg, "it belongs to org %q, not %q", r.org, cmp.Or(c.options.Org, c.first.org))
	case first && ver != record.VerExecution:
		return r.fail(RuleBundle, "a bundle starts with a job's record, and this is not one")
	case first:
		return r.decode(&j.Record)
	case r.seq <= c.last.seq:
		return r.fail(RuleSequence, "it follows seq %d: the bundle's records were repeated or reordered", c.last.seq)
	}
	var m record.Merge
	if failure := r.decode(&m); failure != nil {
		return failure
	}
	if ver != record.VerMerge || m.OriginalRecordHash != j.Hashes[0] || m.OriginalRecordID != j.Record.RecordID || m.JobID != j.Record.JobID {
		return r.fail(RuleBundle, "it is not a merge of this bundle's job: it was put here from another")
	}
	j.Merges = append(j.Merges, m)
	return nil
}

// decode passes over members that a later version may have added.
func (c *checked) decode(into any) *Failure {
	if err := json.Unmarshal(c.doc.Bytes(), into); err != nil {
		return c.fail(RuleBundle, "a member has the wrong type: %.300v", err)
	}
	return nil
}

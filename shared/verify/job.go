package verify

import (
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
	if c.verdict.Records != 1 || job.add(c.first, c.first.doc.Bytes()) != nil {
		return nil
	}
	return job
}

// add takes in the job's record, and then each merge.
func (j *Job) add(r checked, text []byte) *Failure {
	first := len(j.Texts) == 0
	j.Texts, j.Hashes = append(j.Texts, text), append(j.Hashes, r.hash)
	switch {
	case first && r.ver != record.VerExecution:
		return r.fail(RuleBundle, "a bundle starts with a job's record, and this is not one")
	case first:
		return r.decode(&j.Record)
	}
	var m record.Merge
	if failure := r.decode(&m); failure != nil {
		return failure
	}
	namesJob := m.OriginalRecordHash == j.Hashes[0] && m.OriginalRecordID == j.Record.RecordID && m.JobID == j.Record.JobID
	if r.ver != record.VerMerge || !namesJob {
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

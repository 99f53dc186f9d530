package verify

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/shared/proof"
)

// The formats of a verified file.
const (
	FormatCountersign = "countersign"
	// FormatKiwi marks records that Kiwi wrote. They have no seq, and their host signatures can't be checked.
	FormatKiwi = "kiwi"
)

// A Verdict says what a successful check covered, and what it did not.
type Verdict struct {
	Format    string `json:"format"`
	Org       string `json:"org_id"`
	OrgPinned bool   `json:"org_pinned"`
	Records   int64  `json:"records"`
	FirstSeq  int64  `json:"first_seq,omitzero"`
	LastSeq   int64  `json:"last_seq,omitzero"`
	LastHash  string `json:"last_hash"`
	// KeyIDs are the control-plane keys that signed, in order of first use.
	KeyIDs []string `json:"key_ids"`
	// Unsigned counts the unsigned records, and Uncovered those of them that no
	// signed record follows. Uncovered is 0 unless [Options.AllowUnsigned] is set.
	Unsigned  int64 `json:"unsigned"`
	Uncovered int64 `json:"uncovered"`
	// HostsPinned is false when only the control plane vouches for the daemons' keys.
	HostsPinned bool `json:"hosts_pinned"`
	// Included is true when Checkpoint shows that every record is in the org's chain.
	// A chain that goes on past its Checkpoint is shown to be so only that far.
	Included   bool              `json:"inclusion_checked"`
	Checkpoint *proof.Checkpoint `json:"checkpoint,omitzero"`
	// JobID is set for a bundle, whose records are that job's and its merges.
	JobID string `json:"job_id,omitzero"`
	// Job is set for a bundle, and for a file that holds only a job's record.
	Job *Job `json:"-"`
}

// String returns the verdict as a few lines of text. It says "Verified" only
// when a trusted key covers every record.
func (v *Verdict) String() string { return v.Annotated("", "") }

// Annotated is [Verdict.String] with the caller's notes after the lines that say
// that the hosts, or the org, were not pinned.
func (v *Verdict) Annotated(hostsNote, orgNote string) string {
	count := fmt.Sprintf("%d records", v.Records)
	if v.Records == 1 {
		count = "1 record"
	}
	span := fmt.Sprintf(", seq %d to %d", v.FirstSeq, v.LastSeq)
	if v.Records == 1 {
		span = fmt.Sprintf(", seq %d", v.FirstSeq)
	}
	headline, hosts := "Verified", "signatures hold; only the control plane vouches for their keys"+hostsNote
	if v.HostsPinned {
		hosts = "signatures hold, under pinned keys"
	}
	if v.Format == FormatKiwi {
		headline, span, hosts = "Verified under Kiwi's rules", "", "not checked: Kiwi's host signatures can't be"
	}
	sealed := "signed with key " + strings.Join(quoted(v.KeyIDs), ", ")
	switch {
	case v.Uncovered > 0:
		headline = "Consistent but UNSIGNED"
		sealed = fmt.Sprintf("no signature covers the last %d; anybody could have written them", v.Uncovered)
	case v.Unsigned > 0:
		sealed += fmt.Sprintf("; %d unsigned, covered by a later signed record", v.Unsigned)
	}
	org := "as the records say" + orgNote
	if v.OrgPinned {
		org = "pinned"
	}
	inclusion := "not checked: without a checkpoint, records cut from the end don't show"
	if v.Included {
		inclusion = fmt.Sprintf("checked against the signed checkpoint of %q at seq %d", v.Checkpoint.Origin, v.Checkpoint.Size)
	} else if v.Checkpoint != nil {
		inclusion = fmt.Sprintf("checked only up to seq %d, where the checkpoint of %q ends", v.Checkpoint.Size, v.Checkpoint.Origin)
	}
	if v.JobID != "" {
		count = fmt.Sprintf("job %q (%s)", v.JobID, count)
	}
	return fmt.Sprintf("%s: %s of org %s%s\n"+
		"  control plane  %s\n  hosts          %s\n  org            %s\n  inclusion      %s\n  last hash      %s",
		headline, count, v.Org, span, sealed, hosts, org, inclusion, v.LastHash)
}

func quoted(ids []string) []string {
	out := make([]string, len(ids))
	for i, id := range ids {
		out[i] = fmt.Sprintf("%q", id)
	}
	return out
}

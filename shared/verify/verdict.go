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
	// RetiredKeys are those that signed a record or the checkpoint and that the key set calls retired, though
	// no link in the file replaces them. So the file doesn't show that they signed before they were retired.
	RetiredKeys []string `json:"retired_keys,omitzero"`
	// OnlyRetiredKey is set when no key in use signed the chain's last record, or a checkpoint over every record.
	OnlyRetiredKey bool `json:"only_retired_key,omitzero"`
	// Unsigned counts the unsigned records, and Uncovered those of them that no
	// signed record follows. Uncovered is 0 unless [Options.AllowUnsigned] is set.
	Unsigned  int64 `json:"unsigned"`
	Uncovered int64 `json:"uncovered"`
	// HostsPinned is false when only the control plane vouches for the daemons' keys.
	HostsPinned bool `json:"hosts_pinned"`
	// Hosts counts those that the file names. Each record that a host signed is Enrolled
	// or NotEnrolled, by whether the file holds its host's enrolment, and may be InDoubt too.
	Hosts       int64 `json:"hosts"`
	Enrolled    int64 `json:"enrolled"`
	NotEnrolled int64 `json:"not_enrolled"`
	InDoubt     int64 `json:"in_doubt"`
	// Doubts are the revocations that put records in doubt. A chain verifies in spite of them.
	Doubts []*Doubt `json:"doubts,omitzero"`
	// ReachingOut are the revocations in a later part of a chain that may put more in doubt than that part can show.
	ReachingOut []*Doubt `json:"reaching_out,omitzero"`
	// Admissions say who let the hosts in, but for UnlistedHosts, which came after the first [MaxAdmissions].
	Admissions    []Admission `json:"admissions,omitzero"`
	UnlistedHosts int64       `json:"unlisted_hosts,omitzero"`
	// Included is true when Checkpoint shows that every record is in the org's chain.
	// A chain that goes on past its Checkpoint is shown to be so only that far.
	Included   bool              `json:"inclusion_checked"`
	Checkpoint *proof.Checkpoint `json:"checkpoint,omitzero"`
	// JobID is set for a bundle, whose records are that job's and its merges. Its admin links are not counted.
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
	count := counted(v.Records, "record")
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
	if v.InDoubt > 0 {
		headline += fmt.Sprintf(", but with %s IN DOUBT", counted(v.InDoubt, "record"))
	}
	if v.OnlyRetiredKey {
		sealed += fmt.Sprintf("\n  RETIRED KEY    %s; this file doesn't show that it signed before it was retired",
			strings.Join(quoted(v.RetiredKeys), ", "))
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
		"  control plane  %s\n  hosts          %s%s\n  org            %s\n  inclusion      %s\n  last hash      %s",
		headline, count, v.Org, span, sealed, hosts, v.standing(), org, inclusion, v.LastHash)
}

// standing returns the lines on enrolments and revocations.
func (v *Verdict) standing() string {
	const most = 10
	if v.Format == FormatKiwi {
		return ""
	}
	var lines strings.Builder
	if v.Hosts > 0 {
		fmt.Fprintf(&lines, "\n  enrolment      %s; %s enrolled, %d not enrolled in this file, %d in doubt",
			counted(v.Hosts, "host"), counted(v.Enrolled, "record"), v.NotEnrolled, v.InDoubt)
	}
	for _, d := range v.Doubts[:min(len(v.Doubts), most)] {
		fmt.Fprintf(&lines, "\n  IN DOUBT       %s: %v", counted(d.Records, "record"), d)
	}
	if len(v.Doubts) > most {
		fmt.Fprintf(&lines, "\n  IN DOUBT       others, by %s", counted(int64(len(v.Doubts)-most), "more revocation"))
	}
	for _, d := range v.ReachingOut[:min(len(v.ReachingOut), most)] {
		fmt.Fprintf(&lines, "\n  REVOKED        %v; only the whole chain shows all that this puts in doubt", d)
	}
	if len(v.ReachingOut) > most {
		fmt.Fprintf(&lines, "\n  REVOKED        and %d more", len(v.ReachingOut)-most)
	}
	unseen := fmt.Sprintf("any after seq %d don't show", v.LastSeq)
	switch {
	case v.JobID != "":
		unseen = "any made after this bundle, or left out of it, don't show"
	case v.Records == 1:
		unseen = "not checked: a lone record can't show one"
	case v.FirstSeq > 1:
		unseen = fmt.Sprintf("any before seq %d or after seq %d don't show", v.FirstSeq, v.LastSeq)
	}
	return lines.String() + "\n  revocations    " + unseen
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func quoted(ids []string) []string {
	out := make([]string, len(ids))
	for i, id := range ids {
		out[i] = fmt.Sprintf("%q", id)
	}
	return out
}

package record

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// The kinds of record, by their "ver".
const (
	VerExecution = "kiwi.ver/v1"
	VerMerge     = "kiwi.ver/merge/v1"
	VerAnchor    = "countersign/anchor/v1"
	VerAdmin     = "countersign/admin/v1"
	VerForge     = "countersign/forge/v1"
	VerVerdict   = "countersign/verdict/v1"
)

// Who signs a kind. The control plane signs every record.
const (
	hostAndPlane = true
	planeAlone   = false
)

// kinds is every kind of record. The API, the ledger and both verifiers refuse any other.
var kinds = []*Kind{
	newKind(VerExecution, hostAndPlane, "ver_<job_id>", func(r *Record) bool {
		return r.RecordID == ExecutionID(r.JobID)
	}),
	newKind(VerAnchor, hostAndPlane, "anc_<daemon_id>_<audit_seq>", func(a *Anchor) bool {
		return a.RecordID == a.id()
	}),
	newKind(VerMerge, planeAlone, "mrg_<job_id>_<repo_id>_<number>", func(m *Merge) bool {
		return strings.HasPrefix(m.RecordID, fmt.Sprintf("mrg_%s_%s_", m.JobID, m.RepoID))
	}),
	newKind(VerAdmin, planeAlone, "adm_ and then an id", func(a *Admin) bool {
		return strings.HasPrefix(a.RecordID, "adm_") && ValidID(a.RecordID)
	}),
	newKind(VerForge, planeAlone, "frg_<forge>_<repo_id>_<event>_ and then an id", func(f *Forge) bool {
		names := strings.Contains(f.RecordID, fmt.Sprintf("_%s_%s_", f.RepoID, f.Event))
		return strings.HasPrefix(f.RecordID, "frg_") && names && ValidID(f.RecordID)
	}),
	newKind(VerVerdict, hostAndPlane, "vdt_<daemon_id>_ and then an id", func(v *Verdict) bool {
		return strings.HasPrefix(v.RecordID, fmt.Sprintf("vdt_%s_", v.Execution.DaemonID)) && ValidID(v.RecordID)
	}),
}

// A Kind is one kind of record.
type Kind struct {
	Ver string
	// HostSigned says that it has an exec_signature, and so is posted as an attestation. Otherwise it may have none.
	HostSigned bool
	// IDRule describes its record_id.
	IDRule string

	hasID func(body) bool
	empty func() body
	root  func() *Member
}

// A body is a pointer to a kind's struct, which embeds [Header].
type body interface {
	header() *Header
	// check applies the rules that tie one member to another.
	check() error
	// record returns the members that it shares with a job's record.
	record() Record
}

func (h *Header) header() *Header { return h }

// A kind has these two unless it says otherwise.
func (h *Header) check() error   { return nil }
func (h *Header) record() Record { return Record{Header: *h} }

func (r *Record) record() Record { return *r }

func newKind[T any, P interface {
	*T
	body
}](ver string, hostSigned bool, idRule string, hasID func(P) bool) *Kind {
	return &Kind{
		Ver: ver, HostSigned: hostSigned, IDRule: idRule,
		hasID: func(b body) bool { return hasID(b.(P)) },
		empty: func() body { return P(new(T)) },
		// Late, because every hook call starts this program.
		root: sync.OnceValue(func() *Member { return describe(reflect.TypeFor[T](), "", "") }),
	}
}

// Kinds returns every kind of record.
func Kinds() []*Kind { return slices.Clone(kinds) }

// KindOf returns the kind with that ver, or nil.
func KindOf(ver string) *Kind {
	for _, k := range kinds {
		if k.Ver == ver {
			return k
		}
	}
	return nil
}

// Root describes the kind's object, and so each of its members.
func (k *Kind) Root() *Member { return k.root() }

// Read decodes and validates a record of this kind, and returns the members that it shares with a job's.
func (k *Kind) Read(text []byte) (Record, error) {
	b := k.empty()
	if err := Decode(text, b); err != nil {
		return Record{}, err
	}
	return b.record(), k.validate(b)
}

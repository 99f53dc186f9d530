package outbox

import (
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// Copies returns each sound attestation that the host has under a record's name: spooled, kept or set aside.
// It reads them in the order in which they move, so that it misses none that another process is moving.
func (o *Outbox) Copies(r record.Record) (copies []*record.Attestation) {
	name := NameOf(r)
	if filepath.Base(name) != name {
		return nil
	}
	add := func(path string) {
		if a, err := load(path, name); err == nil {
			copies = append(copies, a)
		}
	}
	add(o.spoolFile(name))
	add(o.jobFile(name, attestationFile))
	aside, _ := readDir(o.home.Undelivered())
	for _, dir := range aside {
		add(filepath.Join(o.home.Undelivered(), dir.Name(), name+".json"))
	}
	return copies
}

// EachHead passes visit the audit head of each kept job, and when the job was signed.
func (o *Outbox) EachHead(visit func(seq int64, digest string, at time.Time)) error {
	jobs, err := o.jobNames()
	for _, id := range jobs {
		path := o.jobFile(id, attestationFile)
		var r record.Anchor // a job's record has these members too
		info, err := os.Stat(path)
		if err != nil || json.Unmarshal(readSigned(path), &r) != nil {
			continue
		}
		if host := r.Execution.Host; host.AuditSeq.Or(0) > 0 && host.AuditHead.IsKnown() {
			visit(host.AuditSeq.Or(0), host.AuditHead.String(), info.ModTime())
		}
	}
	return err
}

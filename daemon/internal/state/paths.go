package state

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
)

// A Part is a file or folder directly under KOLO_HOME, which only Countersign writes.
type Part struct {
	Name   string
	Folder bool
	// Secret parts are hidden from jobs. The others are read-only to them.
	Secret bool
}

var (
	secrets     = Part{Name: "secrets", Folder: true, Secret: true}
	jobs        = Part{Name: "jobs", Folder: true, Secret: true}
	running     = Part{Name: "running", Folder: true, Secret: true}
	spool       = Part{Name: "spool", Folder: true, Secret: true}
	undelivered = Part{Name: "undelivered", Folder: true, Secret: true}
	audit       = Part{Name: "audit", Folder: true, Secret: true}
	repos       = Part{Name: "repos", Folder: true, Secret: true}
	sessions    = Part{Name: "sessions", Folder: true, Secret: true}
	checkouts   = Part{Name: "checkouts", Folder: true, Secret: true}
	integrity   = Part{Name: "integrity", Folder: true}
	anchor      = Part{Name: "anchor", Folder: true}
	locks       = Part{Name: "locks", Folder: true}
	pruned      = Part{Name: "pruned"}
)

// Parts returns all of a host's state but its settings. The sandbox, the write policy and the
// registry each take their list from it, so a new part is covered by being added here.
func Parts() []Part {
	return []Part{secrets, jobs, running, spool, undelivered, audit, repos, sessions, checkouts, integrity, anchor, locks, pruned}
}

// Path returns the path of a part, or of something in it.
func (h Home) Path(part Part, below ...string) string {
	return filepath.Join(h.Dir, part.Name, filepath.Join(below...))
}

// ConfigFile is the host's settings.
func (h Home) ConfigFile() string { return filepath.Join(h.Dir, "config.json5") }

// Secrets holds the host's keys and token.
func (h Home) Secrets() string { return h.Path(secrets) }

func (h Home) enrolmentFile() string   { return h.Path(secrets, "enrolment.json") }
func (h Home) keyFile() string         { return h.Path(secrets, "daemon.key") }
func (h Home) nextKeyFile() string     { return h.Path(secrets, "daemon.next.key") }
func (h Home) replacementFile() string { return h.Path(secrets, "daemon.replacement.key") }

// IntegrityKey is the registry's key, unless KOLO_INTEGRITY_KEY_FILE names another.
func (h Home) IntegrityKey() string { return h.Path(secrets, "integrity.key") }

// GateCache holds the digests that the gate found last.
func (h Home) GateCache() string { return h.Path(secrets, "gate.cache") }

// GateBookmark holds how far the gate has read the audit log.
func (h Home) GateBookmark() string { return h.Path(secrets, "gate.bookmark") }

// Devices lists the gateway's clients.
func (h Home) Devices() string { return h.Path(secrets, "devices.json") }

// Approvals holds the commands that wait for a person.
func (h Home) Approvals() string { return h.Path(secrets, "approvals") }

// Witnesses holds one [Home.Witness] folder for each org that the host has been in.
func (h Home) Witnesses() string { return h.Path(secrets, "witness") }

// Witness holds what the host knows of an org's chain.
func (h Home) Witness(org string) string {
	return filepath.Join(h.Witnesses(), "org-"+url.PathEscape(org))
}

// Jobs holds one [Home.Job] folder for each job.
func (h Home) Jobs() string { return h.Path(jobs) }

// Job holds a job's attestation and output. The id must be a [record.ValidID].
func (h Home) Job(id string) string { return h.Path(jobs, id) }

// Running holds one folder for each job that is running.
func (h Home) Running() string { return h.Path(running) }

// Sessions holds the turns that have no record yet, and where each session stands.
func (h Home) Sessions() string { return h.Path(sessions) }

// SettleTicket is locked for the process that will next make records of turns.
func (h Home) SettleTicket() string { return h.Path(locks, "turns-next") }

// Spool holds the attestations that aren't acknowledged yet.
func (h Home) Spool() string { return h.Path(spool) }

// Undelivered holds what was taken out of the spool without being acknowledged.
func (h Home) Undelivered() string { return h.Path(undelivered) }

// Audit holds the audit log.
func (h Home) Audit() string { return h.Path(audit) }

// Repository holds what the host remembers of the repository with that common git folder.
func (h Home) Repository(commonDir string) string {
	return h.Path(repos, fmt.Sprintf("%.16x", sha256.Sum256([]byte(commonDir))))
}

// LargeFiles holds the ids of the large untracked files in the work tree with that git folder.
func (h Home) LargeFiles(gitDir string) string { return h.Repository(gitDir) + ".large" }

// Surveys holds the [Home.Survey] files, and git's private folders while a turn is taken or described.
func (h Home) Surveys() string { return h.Path(repos, "surveys") }

// Survey holds what the last turn found out about each file of the work tree at top.
func (h Home) Survey(top string) string {
	return filepath.Join(h.Surveys(), filepath.Base(h.Repository(top)))
}

// Checkouts holds the [Home.Checkout] folders.
func (h Home) Checkouts() string { return h.Path(checkouts) }

// Checkout holds one of the pristine copies of the repository with that common git folder.
func (h Home) Checkout(commonDir string, n int) string {
	return h.Path(checkouts, fmt.Sprint(filepath.Base(h.Repository(commonDir)), "-", n))
}

// FoundPolicy notes the policy files that a job found in the tree at top, until that job is seen to have left them so.
func (h Home) FoundPolicy(top string) string {
	return h.Path(secrets, "found", fmt.Sprintf("%.16x", sha256.Sum256([]byte(top))))
}

// SecretFiles notes the secret files in the work tree at top, until a job is seen to have left them ignored.
func (h Home) SecretFiles(top string) string { return h.FoundPolicy(top) + ".secret" }

// Integrity holds the registry of policy files.
func (h Home) Integrity() string { return h.Path(integrity) }

// Registry is the registry of policy files.
func (h Home) Registry() string { return h.Path(integrity, "registry.json") }

// NextRegistry is a new registry, until its change is in the audit log.
func (h Home) NextRegistry() string { return h.Path(integrity, "registry.next.json") }

// AgentFiles is the registry's list of the agents' settings and personal files, which has that hex digest.
func (h Home) AgentFiles(digest string) string { return h.Path(integrity, "agents-"+digest+".json") }

// AcceptedMembers lists the members of the settings file that was accepted with that hex digest.
func (h Home) AcceptedMembers(digest string) string {
	return h.Path(secrets, "accepted", digest+".json")
}

// AnchorState notes the newest anchor that the host signed.
func (h Home) AnchorState() string { return h.Path(anchor, "state.json") }

// Pruned is touched when old jobs are removed.
func (h Home) Pruned() string { return h.Path(pruned) }

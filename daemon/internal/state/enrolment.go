package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// ErrNotEnrolled reports a host that has no enrolment.
var ErrNotEnrolled = errors.New("this host is not enrolled")

// An Enrolment is who this host is, and to which control plane.
type Enrolment struct {
	wire.Daemon
	// APIURL is the only address to which the host's token is sent.
	APIURL string `json:"api_url"`
	// Keys are the control plane's signing keys, as this host pinned them.
	Keys keyset.Set `json:"pinned_keys"`
	// LocalData is the folder of a countersign-local on this host, whose secrets jobs must not read.
	LocalData string `json:"local_data,omitzero"`
	// LimitsKnown is unset if a program that drops the owner and the repositories saved this.
	LimitsKnown bool `json:"limits_known,omitzero"`
	// CIJob, on a host that enrolled by a CI job's identity, is that job.
	CIJob string `json:"ci_job,omitzero"`
}

// ThisCIJob names the GitHub Actions job in which this process runs.
func ThisCIJob() string {
	return os.ExpandEnv("$GITHUB_REPOSITORY/$GITHUB_RUN_ID/$GITHUB_RUN_ATTEMPT/$GITHUB_JOB")
}

// OfAnotherJob reports whether an earlier CI job left this enrolment behind. It seals that job's workflow and actor,
// so it may send what that job signed, and must sign no new work.
func (e *Enrolment) OfAnotherJob() bool { return e.CIJob != "" && e.CIJob != ThisCIJob() }

// Identity returns the host as its records describe it.
func (e *Enrolment) Identity() record.Identity {
	return record.Identity{
		FleetID: record.Known(e.FleetID), Mode: record.Known(e.Mode),
		DaemonID: record.Known(e.ID), DaemonPubkey: record.Known(e.PublicKey),
	}
}

// Limits words the host's owner and repositories, to follow its name. It is empty if it has neither.
func (e *Enrolment) Limits() (text string) {
	if e.Owner != "" {
		text += ", owned by " + e.Owner
	}
	if len(e.Repos) > 0 {
		text += ", only for " + strings.Join(e.Repos, ", ")
	}
	return text
}

// Expired reports whether an ephemeral host's time is up by this host's clock.
func (e *Enrolment) Expired() bool { return !e.ExpiresAt.IsZero() && time.Now().After(e.ExpiresAt) }

// Enrolment reads the host's enrolment, or returns [ErrNotEnrolled].
func (h Home) Enrolment() (*Enrolment, error) {
	text, err := os.ReadFile(h.enrolmentFile())
	if errors.Is(err, fs.ErrNotExist) || h.Dir == "" {
		return nil, ErrNotEnrolled
	}
	if err != nil {
		return nil, fmt.Errorf("can't read this host's enrolment: %w", err)
	}
	var e Enrolment
	// The decoder's error is dropped because it could quote the token.
	if json.Unmarshal(text, &e) != nil || e.ID == "" || e.Token == "" || e.APIURL == "" {
		return nil, fmt.Errorf("%s is damaged; restore it, or enrol afresh with `countersign enroll --force INVITE`", h.enrolmentFile())
	}
	return &e, nil
}

// SaveEnrolment replaces the host's enrolment.
func (h Home) SaveEnrolment(e *Enrolment) error {
	text, err := json.Marshal(e, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return h.writeSecret(h.enrolmentFile(), append(text, '\n'))
}

// PublicKeys returns each key that the host has had under this id, the current one last.
func (e *Enrolment) PublicKeys() []string {
	var keys []string
	for _, earlier := range e.EarlierKeys {
		keys = append(keys, earlier.PublicKey)
	}
	return append(keys, e.PublicKey)
}

// LockEnrolment keeps other processes from changing the enrolment.
func (h Home) LockEnrolment() (unlock func(), err error) { return h.Lock("enrolment") }

// UpdateEnrolment saves the enrolment as edit leaves it, unless edit fails.
func (h Home) UpdateEnrolment(edit func(*Enrolment) error) (*Enrolment, error) {
	unlock, err := h.LockEnrolment()
	if err != nil {
		return nil, err
	}
	defer unlock()
	e, err := h.Enrolment()
	if err != nil {
		return nil, err
	}
	if err := edit(e); err != nil {
		return nil, err
	}
	return e, h.SaveEnrolment(e)
}

// HasPinned reports whether key is among the pinned keys, under any name.
func (e *Enrolment) HasPinned(key keyset.Key) bool {
	return e.Keys.Has(key)
}

// Pin adds a key that the control plane has proven to the host with that id, and the published ones that its pins name.
func (h Home) Pin(hostID string, key keyset.Key, published keyset.Set) (*Enrolment, error) {
	return h.UpdateEnrolment(func(e *Enrolment) error {
		if e.ID != hostID {
			return errors.New("this host enrolled again meanwhile; try again")
		}
		e.Keys = e.Keys.Follow(published)
		if !e.HasPinned(key) {
			e.Keys = append(e.Keys, key)
		}
		return nil
	})
}

// StillEnrolled waits for any enrolment under way, and reports whether e's token is still the host's.
func (h Home) StillEnrolled(e *Enrolment) bool {
	unlock, err := h.LockEnrolment()
	if err != nil {
		return false
	}
	defer unlock()
	now, err := h.Enrolment()
	return err == nil && now.Token == e.Token
}

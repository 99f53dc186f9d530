// Package host is the application on a machine that runs agents. A [Host] enrols, runs and
// attests jobs, sends their records and checks the control plane, for the command line and
// for the gateway alike.
package host

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A Host is one KOLO_HOME. Many processes may use the same one at once.
type Host struct {
	Home state.Home
	// APIURL, Invite and Token are what the user gave in KIWI_API_URL, KIWI_INVITE and KIWI_TOKEN.
	APIURL, Invite, Token string
	// CI stands in for a token or an invite that the user didn't give.
	CI CI
	// Notef tells the user something on the way. An error among args is passed as it is, so that it can get its hint.
	Notef func(format string, args ...any)
	// Hashing, unless nil, is called before files are hashed. It returns what shows the progress, and what ends that.
	Hashing func() (progress func(done, total int64), end func())

	// followed keeps [Host.UnderPins] from asking the control plane once for each record.
	followed struct {
		sync.Once
		enrolment *state.Enrolment
		err       error
	}
}

func (h *Host) outbox() *outbox.Outbox { return outbox.Open(h.Home) }

// An enrolled is a host that is ready to sign and to send.
type enrolled struct {
	remote *outbox.Remote
	signer attest.Signer
}

// ready is [Host.resume] for new work, which is never signed as another CI job.
func (h *Host) ready(ctx context.Context) (enrolled, error) {
	if e, err := h.Home.Enrolment(); err == nil && e.OfAnotherJob() {
		if !h.enrolsItself() {
			return enrolled{}, h.CI.explain(errAnotherJob)
		}
		if _, err := h.enrolSelf(ctx); err != nil {
			return enrolled{}, errors.Join(errAnotherJob, err)
		}
	}
	return h.resume(ctx)
}

// resume reads the host's settings, enrolment and key, and enrols by itself if it must.
func (h *Host) resume(ctx context.Context) (enrolled, error) {
	settings, err := state.LoadSettings(h.Home.ConfigFile())
	if err != nil {
		return enrolled{}, err
	}
	e, err := h.Home.Enrolment()
	expired := err == nil && isExpired(ctx, e)
	switch {
	case h.enrolsItself() && (expired || errors.Is(err, state.ErrNotEnrolled)):
		e, err = h.enrolSelf(ctx)
	case expired:
		err = h.CI.explain(&ExpiredError{e.ExpiresAt})
	case errors.Is(err, state.ErrNotEnrolled):
		err = h.CI.explain(err)
	}
	if err != nil {
		return enrolled{}, err
	}
	h.noteOtherURL(e)
	key, err := h.Home.SigningKey(e)
	if err != nil {
		return enrolled{}, err
	}
	remote, err := outbox.Connect(e)
	signer := attest.Signer{
		OrgID: e.OrgID, Identity: e.Identity(), Key: key, Owner: e.Owner, Repos: e.Repos,
		DigestTask: settings.Record.Task == state.TaskDigest, PromptText: settings.Record.Task == state.TaskText,
	}
	return enrolled{remote, signer}, err
}

// enrolledRemote is for work that needs no key. It returns nil, and no error, on a host that isn't enrolled.
func (h *Host) enrolledRemote() (*outbox.Remote, error) {
	e, err := h.Home.Enrolment()
	if errors.Is(err, state.ErrNotEnrolled) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return outbox.Connect(e)
}

// holdKey keeps the host's key from being replaced, which would strand whatever the caller went on to sign.
func (h *Host) holdKey() (release func()) {
	// The caller reports a home that can't be written, after its gate.
	if h.Home.HasSecrets() {
		if release, err := h.Home.HoldKey(); err == nil {
			return release
		}
	}
	return func() {}
}

// Interruptible returns a context that the usual signals end, except any that
// the caller had us ignore, as nohup does.
func Interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}, signal.Ignored)
	return signal.NotifyContext(ctx, append(signals, syscall.SIGTERM)...)
}

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/shared/record"
)

// A Finding is one thing that [Host.Doctor] found.
type Finding struct {
	Check string
	// Found says what is right. It is empty beside a Problem, whose text goes on to the remedy.
	Found   string
	Problem error
	// Stops is set for a problem that would stop a job.
	Stops bool
}

type doctor struct {
	*Host
	ctx      context.Context
	findings []Finding
	current  string // the check that is running

	settings  state.Settings
	remote    *outbox.Remote // nil on a host that isn't enrolled
	integrity integrity.Result
}

// Doctor looks for what would stand in the way of a job in the current folder.
// It logs nothing, makes no record and calls only the control plane.
func (h *Host) Doctor(ctx context.Context) ([]Finding, error) {
	d := &doctor{ctx: ctx}
	d.Host = &Host{Home: h.Home, APIURL: h.APIURL, Invite: h.Invite, Token: h.Token, CI: h.CI, Hashing: h.Hashing, Notef: d.warnf}
	if d.check("enrolment", d.checkEnrolment) && d.remote != nil {
		d.check("control-plane", d.checkPlane)
		if skew, known := d.remote.API.Skew(); known {
			d.check("clock", func(context.Context) (string, error) {
				d.warn(skew.Err())
				return "it agrees with the control plane's", nil
			})
		}
	}
	d.check("spool", d.checkSpool)
	if d.check("settings", d.checkSettings) {
		d.check("integrity", d.checkIntegrity)
	}
	err := d.examineJob()
	return d.findings, cmp.Or(context.Cause(ctx), err)
}

// check is a [job.Checker].
func (d *doctor) check(name string, run func(context.Context) (string, error)) bool {
	before := len(d.findings)
	d.current = name
	found, err := run(d.ctx)
	if err != nil {
		d.findings = append(d.findings, Finding{Check: name, Problem: err, Stops: true})
	} else if len(d.findings) == before {
		d.findings = append(d.findings, Finding{Check: name, Found: found})
	}
	return err == nil
}

// warn notes a problem, if there is one, that a job would go on with.
func (d *doctor) warn(problem error) {
	if problem != nil {
		d.findings = append(d.findings, Finding{Check: d.current, Problem: problem})
	}
}

// warnf takes a job's notes. An error that is the whole of one stays as it is, so that it can get its hint.
func (d *doctor) warnf(format string, args ...any) {
	if format == "%v" && len(args) == 1 {
		if err, ok := args[0].(error); ok {
			d.warn(err)
			return
		}
	}
	d.warn(fmt.Errorf(format, args...))
}

func (d *doctor) checkEnrolment(ctx context.Context) (string, error) {
	e, err := d.Home.Enrolment()
	if err == nil && isExpired(ctx, e) {
		err = &ExpiredError{e.ExpiresAt}
	}
	if err == nil && e.OfAnotherJob() {
		err = errAnotherJob
	}
	_, expired := errors.AsType[*ExpiredError](err)
	if d.enrolsItself() && (expired || errors.Is(err, state.ErrNotEnrolled) || errors.Is(err, errAnotherJob)) {
		if d.Invite == "" {
			return "the first job will enrol this host with the CI job's identity, if a trust rule names its workflow", nil
		}
		return "the first job will enrol this host with KIWI_INVITE", nil
	}
	if err != nil {
		return "", err
	}
	d.noteOtherURL(e)
	if _, err := d.Home.SigningKey(e); err != nil {
		return "", err
	}
	d.remote, err = outbox.Connect(e)
	return fmt.Sprintf("host %s of org %s%s", e.ID, e.OrgID, e.Limits()), err
}

func (d *doctor) checkPlane(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := d.remote.API.Whoami(ctx)
	if refusesHost(err) {
		return "", fmt.Errorf("it would refuse this host's record: %w\nEnrol again with `countersign enroll --force INVITE`", err)
	}
	if err != nil {
		d.warnf("%v\nJobs run, and their records wait in the spool; once it answers, run `countersign sync`", err)
	}
	return d.remote.API.URL() + " knows this host", witness.Standing(d.Home, d.remote.Host.OrgID)
}

func (d *doctor) checkSpool(context.Context) (string, error) {
	waiting, err := d.outbox().Waiting()
	if len(waiting) > 0 {
		d.warnf("the spool holds %s; run `countersign sync`", escape.Count(len(waiting), "record"))
	}
	return "no record is waiting", err
}

func (d *doctor) checkSettings(context.Context) (found string, err error) {
	d.settings, err = state.LoadSettings(d.Home.ConfigFile())
	if err != nil {
		return "", err
	}
	// The sandbox's check names the other paths that are missing, and opens no socket.
	sockets, err := absolute(d.settings.Sandbox.Sockets)
	if err != nil {
		return "", fmt.Errorf("%s, sandbox: %w", d.Home.ConfigFile(), err)
	}
	for _, path := range sockets {
		d.warn(sandbox.CheckSocket(path))
	}
	if _, err := os.Stat(d.Home.ConfigFile()); err != nil {
		return "the defaults", nil //nolint:nilerr // no file is needed
	}
	return d.Home.ConfigFile(), nil
}

func (d *doctor) checkIntegrity(ctx context.Context) (string, error) {
	options, end := d.hashing()
	d.integrity = integrity.Check(ctx, d.Home, options)
	end()
	if d.integrity.State == record.IntegrityWarn {
		d.warn(d.integrity.Err())
		return "", nil
	}
	if d.integrity.State == record.IntegrityUnconfigured {
		return "no policy file of the host is registered", nil
	}
	return escape.Count(len(d.integrity.Files), "registered file") + ", unchanged", d.integrity.Err()
}

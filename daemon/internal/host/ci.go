package host

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// CI is the GitHub Actions job in which a host runs. The zero CI is none.
type CI struct {
	// OnRunner is set in any job, and Runner only in one that may ask for its identity.
	OnRunner bool
	Runner   client.Runner
	// Org is the one that the user named, if any.
	Org string
	// Project returns the base's project file, or nil. It is never one that the commits in hand wrote.
	Project func(context.Context) (*state.Project, error)
}

var errAnotherJob = errors.New("this KOLO_HOME has another CI job's enrolment, under which no new work is signed; " +
	"jobs that run at the same time each need a KOLO_HOME of their own")

func (ci CI) hasIdentity() bool { return ci.Runner.URL != "" && ci.Runner.Token != "" }

// explain adds, to the lack of a token or an enrolment, why a CI job couldn't get one by itself.
func (ci CI) explain(lack error) error {
	if !ci.OnRunner || ci.hasIdentity() {
		return lack
	}
	return fmt.Errorf("%w\nThis job has no identity to use in its place: give it the permission `id-token: write`, "+
		"which GitHub withholds from a fork's pull request", lack)
}

// jobPlane returns the org to which a CI job shows its identity, and its control plane with no token.
// What the user gave comes first, then the host's enrolment, then the base's project file.
func (h *Host) jobPlane(ctx context.Context) (org string, api *client.Client, err error) {
	org, url := h.CI.Org, h.APIURL
	if e, err := h.Home.Enrolment(); err == nil {
		org, url = cmp.Or(org, e.OrgID), cmp.Or(url, e.APIURL)
	}
	if (org == "" || url == "") && h.CI.Project != nil {
		project, err := h.CI.Project(ctx)
		if err != nil {
			return "", nil, err
		}
		project = cmp.Or(project, &state.Project{})
		org, url = cmp.Or(org, project.Org), cmp.Or(url, project.API)
	}
	const unnamed = "%s is not set, and no reviewed %s names the %s; set it, or fetch the default branch (`fetch-depth: 0`)"
	switch {
	case url == "":
		return "", nil, fmt.Errorf(unnamed, "KIWI_API_URL", state.ProjectFile, "control plane")
	case org == "":
		return "", nil, fmt.Errorf(unnamed, "KIWI_ORG", state.ProjectFile, "org")
	case !record.ValidID(org):
		return "", nil, fmt.Errorf("the org must be %s; check KIWI_ORG and %s", record.IDRule, state.ProjectFile)
	}
	api, err = client.New(url, "")
	if err != nil {
		return "", nil, fmt.Errorf("KIWI_API_URL, or the api of %s: %w", state.ProjectFile, err)
	}
	return org, api, nil
}

// asJob returns a client that reads the records of a CI job's repository.
func (h *Host) asJob(ctx context.Context) (*client.Client, wire.Caller, error) {
	org, api, err := h.jobPlane(ctx)
	var token wire.Token
	if err == nil {
		token, err = api.JobToken(ctx, h.CI.Runner, org)
	}
	if err != nil {
		return nil, wire.Caller{}, fmt.Errorf("can't get a read token with this job's identity: %w", err)
	}
	api, err = client.New(api.URL(), token.Secret)
	if err != nil {
		return nil, wire.Caller{}, err
	}
	who, err := api.Whoami(ctx)
	return api, who, err
}

// AsGate returns a client with the user's token, or else a CI job's. The gate has settled the org and
// the address from its own base, so no other project file is read.
func (h *Host) AsGate(ctx context.Context, org string) (*client.Client, error) {
	switch {
	case h.Token != "":
		return h.connect(h.Token)
	case !h.CI.hasIdentity():
		_, err := h.AsUser("a read")
		return nil, h.CI.explain(err)
	}
	h.CI.Org, h.CI.Project = org, nil
	api, _, err := h.asJob(ctx)
	return api, err
}

// enrolsItself reports whether the host has the means to enrol when it must.
func (h *Host) enrolsItself() bool { return h.Invite != "" || h.CI.hasIdentity() }

// An entry is how a key gets into an org.
type entry func(ctx context.Context, name string, key ed25519.PrivateKey) (wire.Daemon, error)

// entry returns the control plane at which to enrol, and the way in: the invite, or with none a CI job's identity.
func (h *Host) entry(ctx context.Context, invite string) (*client.Client, entry, error) {
	if invite != "" {
		api, err := h.connect("")
		return api, func(ctx context.Context, name string, key ed25519.PrivateKey) (wire.Daemon, error) {
			return api.Enrol(ctx, invite, name, key)
		}, err
	}
	if !h.CI.hasIdentity() {
		return nil, nil, errors.New("there is no invite")
	}
	org, api, err := h.jobPlane(ctx)
	return api, func(ctx context.Context, name string, key ed25519.PrivateKey) (wire.Daemon, error) {
		return api.EnrolJob(ctx, h.CI.Runner, org, name, key)
	}, err
}

// CreateTrust makes a trust rule.
func (a *Admin) CreateTrust(ctx context.Context, req wire.TrustRequest) (wire.TrustRule, error) {
	rule, err := a.API.CreateTrust(ctx, req)
	return rule, a.log("org.trust.create", map[string]any{"request": req, "id": rule.ID}, err)
}

package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/wire"
)

// connect returns a client for the user's API URL, or else for where the host enrolled.
func (h *Host) connect(token string) (*client.Client, error) {
	url := h.APIURL
	if url == "" {
		e, err := h.Home.Enrolment()
		if err != nil {
			return nil, errors.New("KIWI_API_URL is not set; set it to the control plane's URL")
		}
		url = e.APIURL
	}
	if _, err := client.New(url, ""); err != nil {
		return nil, fmt.Errorf("KIWI_API_URL: %w", err)
	}
	api, err := client.New(url, token)
	if err != nil {
		return nil, fmt.Errorf("KIWI_TOKEN: %w", err)
	}
	return api, nil
}

// AsUser returns a client with the user's token. kind, such as "an admin", says which is needed if there is none.
func (h *Host) AsUser(kind string) (*client.Client, error) {
	if h.Token == "" {
		return nil, fmt.Errorf("KIWI_TOKEN is not set; set it to %s token of your org", kind)
	}
	return h.connect(h.Token)
}

// AsReader returns a client that can read records, with the user's token, a CI job's or else the host's, and whose that is.
func (h *Host) AsReader(ctx context.Context) (api *client.Client, who wire.Caller, err error) {
	if h.Token != "" {
		api, err = h.connect(h.Token)
		if err == nil {
			who, err = api.Whoami(ctx)
		}
		return api, who, err
	}
	remote, err := h.enrolledRemote()
	if err != nil {
		return nil, who, err
	}
	if h.CI.hasIdentity() {
		api, who, err = h.asJob(ctx)
		if err == nil || remote == nil {
			return api, who, err
		}
		// The job may have its identity for some other service.
		h.Notef("reading with this host's token, since it %v", err)
	}
	if remote == nil {
		return nil, who, h.CI.explain(errors.New("KIWI_TOKEN is not set and this host is not enrolled; set it to a read token of your org"))
	}
	h.noteOtherURL(remote.Host)
	return remote.API, wire.Caller{OrgID: remote.Host.OrgID, Scope: wire.ScopeAttest, DaemonID: remote.Host.ID}, nil
}

func (h *Host) noteOtherURL(e *state.Enrolment) {
	if api, err := h.connect(""); err != nil || api.URL() != e.APIURL {
		h.Notef("%v", &OtherURLError{e.APIURL})
	}
}

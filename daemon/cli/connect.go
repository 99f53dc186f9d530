package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/wire"
)

func env(name string) string { return pasted(os.Getenv(name)) }

// pasted trims what surrounds a word that was copied, or read by the shell from
// a saved file: spaces, line ends, and a byte-order mark in any encoding.
func pasted(word string) string {
	return strings.TrimFunc(word, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == unicode.ReplacementChar
	})
}

// connect returns a client for KIWI_API_URL, or else for where the host enrolled.
func connect(token string) (*client.Client, error) {
	url := env("KIWI_API_URL")
	if url == "" {
		e, err := enrolment()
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

// connectAs returns a client with KIWI_TOKEN, which kind describes for the error.
func connectAs(kind string) (*client.Client, error) {
	token := env("KIWI_TOKEN")
	if token == "" {
		return nil, fmt.Errorf("KIWI_TOKEN is not set; set it to %s token of your org", kind)
	}
	return connect(token)
}

// caller returns a client that can read records, and whose token it holds.
func (a *app) caller(ctx context.Context) (api *client.Client, who wire.Caller, err error) {
	if token := env("KIWI_TOKEN"); token != "" {
		if api, err = connect(token); err == nil {
			who, err = api.Whoami(ctx)
		}
		return api, who, err
	}
	e, err := enrolment()
	if notEnrolled(err) {
		return nil, who, errors.New("KIWI_TOKEN is not set and this host is not enrolled; set it to a read token of your org")
	}
	if err != nil {
		return nil, who, err
	}
	a.noteOtherURL(e)
	api, err = client.New(e.APIURL, e.Token)
	return api, wire.Caller{OrgID: e.OrgID, Scope: wire.ScopeAttest, DaemonID: e.ID}, err
}

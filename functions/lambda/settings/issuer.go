package settings

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
)

const (
	// EnvIssuer is the URL of the issuer whose tokens say who a CI job is.
	EnvIssuer = "KIWI_OIDC_ISSUER"
	// EnvIssuerHost is the host name by which CI jobs reach the control plane, where a proxy hides it.
	EnvIssuerHost = "KIWI_OIDC_HOST"

	gitHubIssuer = "https://token.actions.githubusercontent.com"
)

// Issuer returns the values of KIWI_OIDC_ISSUER, which is GitHub's by default, and KIWI_OIDC_HOST.
func Issuer() (issuer, host string, err error) {
	issuer, host = cmp.Or(strings.TrimSpace(os.Getenv(EnvIssuer)), gitHubIssuer), strings.TrimSpace(os.Getenv(EnvIssuerHost))
	issuer = strings.TrimRight(issuer, "/")
	if !isIssuer(issuer) {
		return "", "", fmt.Errorf("%s must be an https URL with no user or query, such as %s (http is for loopback only)",
			EnvIssuer, gitHubIssuer)
	}
	if u, err := url.Parse("//" + host); err != nil || u.Host != host {
		return "", "", fmt.Errorf("%s must be a host name, and a port if it needs one, such as api.example.com", EnvIssuerHost)
	}
	return issuer, host, nil
}

func isIssuer(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsAny(text, "@?#") {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

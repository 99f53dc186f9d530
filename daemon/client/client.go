// Package client calls the control plane's HTTP API.
//
// A refusal is a [*wire.Problem]. No answer, or one that the API can't have
// given, is an [*Unreachable].
package client

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// A Client calls one control plane with one token.
type Client struct {
	url, token string
	http       *http.Client
	backoff    time.Duration
	skew       atomic.Pointer[Skew]
}

// New returns a client for the API at baseURL. The token is empty for the
// routes that need none.
func New(baseURL, token string) (*Client, error) {
	u, err := parseURL(baseURL)
	if err != nil {
		return nil, err
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the control plane's URL can't have a query or a fragment")
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token holds a space, a line break or a character that no token has; copy it again")
	}
	return &Client{url: strings.TrimRight(u.String(), "/"), token: token, http: newHTTP(), backoff: 150 * time.Millisecond}, nil
}

// URL returns the API's address, in the form in which two can be compared.
func (c *Client) URL() string { return c.url }

// parseURL never quotes its input, which may hold a password or be a misplaced token.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the URL must look like https://api.example.com")
	}
	if u.User != nil {
		return nil, errors.New("the URL holds a user name or password; leave them out")
	}
	u.Host = strings.ToLower(u.Host)
	ip, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return nil, fmt.Errorf("plain http to %s would expose tokens and let keys be swapped on the way; "+
			"use https (http is for loopback only)", u.Host)
	}
	return u, nil
}

func newHTTP() *http.Client {
	return &http.Client{
		Timeout:       2 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			IdleConnTimeout:     30 * time.Second,
			TLSHandshakeTimeout: 10 * time.Second,
			// API Gateway gives up after 30 seconds.
			ResponseHeaderTimeout: 32 * time.Second,
		},
	}
}

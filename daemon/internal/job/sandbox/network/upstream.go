package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

// hostProxy returns the function that picks the user's own proxy for a URL.
func hostProxy(getenv func(string) string) func(*url.URL) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }
	all := get("ALL_PROXY")
	config := httpproxy.Config{
		HTTPProxy: cmp.Or(get("HTTP_PROXY"), all), HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), all), NoProxy: get("NO_PROXY"),
	}
	return config.ProxyFunc()
}

// proxyOf returns the host's proxy for t, or nil.
func (n *Network) proxyOf(scheme string, t target) *url.URL {
	if isLocalhost(t.host) {
		return nil
	}
	proxy, _ := n.proxyFor(&url.URL{Scheme: scheme, Host: t.String()}) // it fails only under CGI
	return proxy
}

// dialThrough opens a tunnel to t through the host's proxy. No error holds the proxy's login.
func (s *Step) dialThrough(ctx context.Context, proxy *url.URL, t target, e entry) (net.Conn, error) {
	if err := s.checkName(ctx, t, e); err != nil {
		return nil, err
	}
	conn, err := tunnelThrough(ctx, proxy, t)
	if err != nil && s.ctx.Err() == nil {
		s.notes.once("proxy for "+t.host, fmt.Sprintf("the host's own proxy opened no tunnel to %s: %v", t, err))
	}
	return conn, err
}

func tunnelThrough(ctx context.Context, proxy *url.URL, t target) (net.Conn, error) {
	var dialer socks.ContextDialer = new(net.Dialer)
	port := "80"
	switch proxy.Scheme {
	case "http":
	case "https":
		dialer, port = new(tls.Dialer), "443"
	default:
		other, err := socks.FromURL(proxy, nil)
		if err != nil {
			return nil, err
		}
		return other.(socks.ContextDialer).DialContext(ctx, "tcp", t.String()) //nolint:forcetypeassert // as the package documents
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askForTunnel(conn, proxy.User, t); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func askForTunnel(conn net.Conn, login *url.Userinfo, t target) error {
	ask := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		ask.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password)))
	}
	if err := ask.Write(conn); err != nil {
		return err
	}
	// What follows the header is the server's, and must stay in the connection.
	header := bufio.NewReader(byteByByte{io.LimitReader(conn, maxHeader)})
	answer, err := http.ReadResponse(header, ask) //nolint:bodyclose // that is the tunnel
	if err != nil {
		return err
	}
	if answer.StatusCode/100 != 2 {
		return fmt.Errorf("the proxy answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}

type byteByByte struct{ from io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.from.Read(p[:min(len(p), 1)]) }

package network

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

const (
	maxHeader     = 64 << 10
	headerTimeout = 30 * time.Second
	idleTimeout   = 90 * time.Second
)

func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

func (s *Step) listenAsProxy() error {
	l, err := s.listen(proxyAddress())
	if err == nil {
		s.serveHTTP(l, s.proxy)
	}
	return err
}

func (s *Step) serveHTTP(l net.Listener, handle http.HandlerFunc) {
	type connKey struct{}
	server := &http.Server{
		MaxHeaderBytes: maxHeader, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: quiet(),
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	// The server says when it closes a connection, but not when a handler is done with one that it has taken over.
	var taken sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateClosed:
			s.freeSlot()
		case http.StateHijacked:
			taken.Store(conn, true)
		default:
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if _, was := taken.LoadAndDelete(r.Context().Value(connKey{})); was {
				s.freeSlot()
			}
		}()
		handle(w, r)
	})
	s.closing(server)
	go func() { _ = server.Serve(l) }()
}

func (s *Step) proxy(w http.ResponseWriter, r *http.Request) {
	t, err := parseTarget(r.URL.Host)
	if t.port == 0 {
		t.port = map[string]uint16{"http": portHTTP, "https": portHTTPS}[r.URL.Scheme]
	}
	switch {
	case err == nil && t.port != 0 && r.Method == http.MethodConnect:
		s.tunnel(w, t)
	case err == nil && (r.URL.Scheme == "http" || r.URL.Scheme == "https"):
		s.forward(w, r, r.URL.Scheme, t)
	default:
		http.Error(w, "countersign: this proxy takes CONNECT HOST:PORT, or a request for a whole http URL", http.StatusBadRequest)
	}
}

func (s *Step) tunnel(w http.ResponseWriter, t target) {
	server, err := s.connect(s.ctx, t, true)
	if err != nil {
		answerError(w, err)
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = server.Close()
		return
	}
	defer s.closing(client)()
	// The relay meets any error of these two writes again.
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	if early, _ := buffered.Peek(buffered.Reader.Buffered()); len(early) > 0 {
		_, _ = server.Write(early)
	}
	s.relay(client, server)
}

// forward passes on one request, as it came but for the headers that are a proxy's.
func (s *Step) forward(w http.ResponseWriter, r *http.Request, scheme string, t target) {
	e, err := s.admit(t)
	if err != nil {
		answerError(w, err)
		return
	}
	fail := func(w http.ResponseWriter, _ *http.Request, err error) { answerError(w, s.failed(t, err)) }
	transport := s.direct
	if s.proxyOf(scheme, t) != nil {
		transport = s.proxied
		if err := s.checkName(r.Context(), t, e); err != nil {
			fail(w, r, err)
			return
		}
	}
	rewrite := func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.Opaque, p.Out.URL.RawQuery = scheme, t.String(), "", r.URL.RawQuery
		// The host's proxy goes by this header, so it must name what was checked.
		if named, err := parseTarget(r.Host); err != nil || named != t && named != (target{host: t.host}) {
			p.Out.Host = t.String()
		}
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // a server may answer before it has read all
	proxy := httputil.ReverseProxy{Rewrite: rewrite, Transport: transport, FlushInterval: -1, ErrorHandler: fail, ErrorLog: quiet()}
	proxy.ServeHTTP(w, r)
}

func (s *Step) transports() (direct, proxied *http.Transport) {
	newTransport := func() *http.Transport {
		t := &http.Transport{
			DisableCompression: true, MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: idleTimeout,
			TLSHandshakeTimeout: dialTimeout, MaxResponseHeaderBytes: 16 * maxHeader,
		}
		context.AfterFunc(s.ctx, t.CloseIdleConnections)
		return t
	}
	direct, proxied = newTransport(), newTransport()
	direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		t, err := parseTarget(address)
		e, found := s.open.find(t)
		if err != nil || !found {
			return nil, errNoName
		}
		return s.dial(ctx, t, e)
	}
	proxied.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	proxied.Proxy = func(r *http.Request) (*url.URL, error) {
		proxy, err := s.proxyFor(r.URL)
		if proxy == nil { // which would mean a direct connection, with no check
			return nil, errors.Join(errors.New("no proxy is set for it"), err)
		}
		return proxy, nil
	}
	return direct, proxied
}

func answerError(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[refusal](err); refused {
		status = http.StatusForbidden
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "countersign: "+err.Error(), status)
}

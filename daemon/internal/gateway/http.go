package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
)

const ioTimeout = 15 * time.Second

func (g *Gateway) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", g.serveHealth)
	mux.HandleFunc("POST /rpc", g.serveRPC)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reason, message string
		switch {
		case r.Header["Origin"] != nil: // the gateway has no pages, so every origin is foreign
			reason, message = "origin", "web pages may not call the gateway; send no Origin header"
		case !g.ownHost(r.Host):
			reason, message = "host", "the Host header must be localhost, an IP address or the name given to --listen"
		default:
			mux.ServeHTTP(w, r)
			return
		}
		g.tally.note(sighting{action: "http.403", outcome: audit.Denied, from: remote(r), reason: reason})
		reply(w, http.StatusForbidden, failure(nil, &rpcError{codeForbidden, message}))
	})
}

// ownHost refuses names that someone else's DNS could point at this machine.
func (g *Gateway) ownHost(header string) bool {
	host := (&url.URL{Host: header}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, g.hostname)
}

func remote(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func reply(w http.ResponseWriter, status int, v any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioTimeout))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if v == nil {
		w.WriteHeader(status)
		return
	}
	text, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		http.Error(w, "can't write the answer", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(append(escape.JSON(text), '\n'))
}

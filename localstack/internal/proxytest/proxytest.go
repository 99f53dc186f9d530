// Package proxytest is the reverse proxy that tests put in front of a server.
package proxytest

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// To returns a proxy to the server at target, a URL. When that server hangs up, so does the proxy.
func To(target string) *httputil.ReverseProxy {
	to, err := url.Parse(target)
	if err != nil {
		panic(err)
	}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			if r.Out.Body == nil {
				return
			}
			// A server closes the request's body once its answer starts. A proxy
			// that is still reading it then drops that answer halfway.
			body, err := io.ReadAll(r.Out.Body)
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
}

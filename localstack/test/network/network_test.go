// Package network tests the listed network through the program, against servers on the loopback interface.
package network

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Suite{Setup: startServers}.Run(t) }

// startServers sets OPEN and SHUT to the ports of two web servers, and COMPANY to that of a proxy that answers for every host.
func startServers(env *testscript.Env) error {
	for _, name := range []string{"OPEN", "SHUT", "COMPANY"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintf(w, "%s served %s login=%s\n", name, r.RequestURI, r.Header.Get("Proxy-Authorization"))
		}))
		env.Defer(server.Close)
		_, port, err := net.SplitHostPort(server.Listener.Addr().String())
		if err != nil {
			return err
		}
		env.Setenv(name, port)
	}
	return nil
}

package client

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/shared/wire"
)

const token = "cstok_0123456789abcdef"

func TestAWrongClockIsBlamedForACertificatesDates(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for _, year := range []int{1960, 2200} {
		c, err := New(server.URL, token)
		if err != nil {
			t.Fatal(err)
		}
		c.http, c.backoff = server.Client(), time.Millisecond
		c.http.Transport.(*http.Transport).TLSClientConfig.Time = func() time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
		if _, err := c.Whoami(t.Context()); err == nil || !strings.Contains(err.Error(), "correct this machine's clock") {
			t.Errorf("in %d: %v", year, err)
		}
	}
}

func TestAListingMayGoUpButNotRound(t *testing.T) {
	for last, loops := range map[string]bool{"null": false, "5": true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next := map[string]string{"": "5", "5": "9", "9": last}[r.URL.Query().Get("before")]
			_, _ = io.WriteString(w, `{"records":[{}],"next":`+next+`}`)
		}))
		defer server.Close()
		c, err := New(server.URL, token)
		if err != nil {
			t.Fatal(err)
		}
		yielded := 0
		for _, err = range c.List(t.Context(), Filter{Host: "h"}) {
			yielded++
		}
		if yielded != 3 || (err != nil) != loops {
			t.Errorf("ending on %s: %d yielded, %v", last, yielded, err)
		}
	}
}

// New makes no connection.
func TestUnsafeAddresses(t *testing.T) {
	for _, url := range []string{"http://api.example", "http://127.0.0.1.example", "https://u:" + token + "@api.example", token} {
		if _, err := New(url, token); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestForeignAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		calls      int32
	}{
		{502, "<html>", "HTTP 502 with a body that is an HTML", 3 + 1},
		{429, `{"message":"Too Many Requests"}`, "its gateway is limiting requests", 3 + 3},
		{500, `{"message":"Internal Server Error"}`, "overloaded or down", 3 + 1},
		{503, `{"message":"Service Unavailable"}`, "overloaded or down", 3 + 1},
		{504, `{"message":"Endpoint request timed out"}`, "overloaded or down", 3 + 1},
		{413, `{"message":"Request Entity Too Large"}`, "too large for a gateway", 2},
		{404, `{"message":"Not Found"}`, "check the URL", 2},
		{307, "", "redirects are never followed", 2},
		{403, `{"message":"bad ` + token + `"}`, "bad [secret]", 2},
		{200, "{}", "not the API's answer", 2},
		{200, strings.Repeat(" ", maxResponse+1), "over 8 MiB", 2},
	} {
		var calls atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		api, err := New(server.URL+"/", token+"\r\n")
		if err != nil {
			t.Fatal(err)
		}
		api.backoff = time.Microsecond
		_, readErr := api.Whoami(t.Context())
		_, createErr := api.CreateToken(t.Context(), wire.TokenRequest{}) // never repeated
		server.Close()
		if readErr == nil || createErr == nil || !strings.Contains(readErr.Error(), c.want) || calls.Load() != c.calls {
			t.Errorf("HTTP %d: %d calls, %v, %v", c.status, calls.Load(), readErr, createErr)
		}
		if Transient(c.status) && strings.Contains(fmt.Sprint(readErr, createErr), "check the URL") {
			t.Errorf("HTTP %d is blamed on the URL: %v", c.status, readErr)
		}
	}
}

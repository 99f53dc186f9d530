package api

import (
	"bytes"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/functions/dashboard"
)

var reference = regexp.MustCompile(`\b(?:src=|href=|ADDRESS = )"(/[^"#]*)"`)

func TestPagesAndAllThatTheyImportNeedNoToken(t *testing.T) {
	anyone := client{t: t, url: start(t, inMemory).URL}
	media := map[string]string{"": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	tags := map[string]string{}
	for queue := []string{"/", "/verify"}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if tags[at] != "" {
			continue
		}
		t.Log(at)
		got := anyone.get(at).is(http.StatusOK)
		if tags[at] = got.header.Get("ETag"); tags[at] == "" {
			t.Fatalf("%s has no ETag", at)
		}
		if kind, _, _ := strings.Cut(got.header.Get("Content-Type"), ";"); kind != media[path.Ext(at)] {
			t.Errorf("%s is served as %q", at, kind)
		}
		cached := anyone.do("GET "+at, nil, "If-None-Match", `"other", W/`+tags[at]).is(http.StatusNotModified)
		for name, want := range map[string]string{
			"Content-Security-Policy": dashboard.Policy, "Referrer-Policy": "no-referrer",
			"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "ETag": tags[at],
		} {
			if got.header.Get(name) != want || cached.header.Get(name) != want {
				t.Errorf("%s: %s is %q, and %q in a 304; want %q", at, name, got.header.Get(name), cached.header.Get(name), want)
			}
		}
		for _, match := range reference.FindAllSubmatch(got.body, -1) {
			queue = append(queue, string(match[1]))
		}
	}
	for _, deep := range []string{"/assets/linked/app.css", "/assets/linked/app.js", "/assets/linked/verify-worker.js"} {
		if tags[deep] == "" {
			t.Errorf("no page leads to %s", deep)
		}
	}

	want, _, _ := dashboard.File("verify.html")
	if got := anyone.do("GET /verify", nil, "If-None-Match", tags["/"]).is(http.StatusOK); !bytes.Equal(got.body, want) {
		t.Errorf("with another file's tag, got %.200s", got.body)
	}
	for _, unknown := range []string{"/assets/missing.js", "/assets/", "/assets/verifier", "/app.js"} {
		anyone.get(unknown).is(http.StatusNotFound)
	}
}

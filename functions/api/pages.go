package api

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/countersign/countersign/functions/dashboard"
)

// pages need no token, and reach the function by the gateway's default route.
func pages() []route {
	return []route{
		{"GET /{$}", page("index.html")},
		{"GET /verify", page("verify.html")},
		{"GET /assets/{name...}", page("")},
	}
}

// page serves one of the dashboard's files: that name, followed by any {name} of the path.
func page(name string) handler {
	return func(c *call) (reply, error) {
		content, media, ok := dashboard.File(name + c.PathValue("name"))
		if !ok {
			return noRoute(c)
		}
		return c.static(media, content).with("Content-Security-Policy", dashboard.Policy).with("Referrer-Policy", "no-referrer"), nil
	}
}

// static answers with a file that is built in, or says that the caller's copy is current.
func (c *call) static(media string, content []byte) reply {
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	answer := reply{status: http.StatusOK, media: media, body: content}
	if strings.Contains(c.Header.Get("If-None-Match"), tag) {
		answer.status, answer.body = http.StatusNotModified, nil
	}
	// Asking each time keeps a browser from mixing the modules of two versions.
	return answer.with("ETag", tag).with("Cache-Control", "no-cache")
}

// Package dashboard holds the web pages. There is no build step: it serves the files, and joins each page's modules into one script.
package dashboard

import (
	"embed"
	"path"
)

//go:embed static
var static embed.FS

// Policy is the pages' Content-Security-Policy. They run only their own modules,
// talk only to their own origin, and can't turn text into markup or script.
// The one trusted type is the fixed address of the verify page's worker.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; worker-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types verify-worker"

var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// File returns the content and media type of a file, such as "app.js".
func File(name string) (content []byte, mediaType string, ok bool) {
	if build := linked[name]; build != nil {
		content, err := build()
		return content, mediaTypes[path.Ext(name)], err == nil
	}
	content, err := static.ReadFile("static/" + name)
	return content, mediaTypes[path.Ext(name)], err == nil
}

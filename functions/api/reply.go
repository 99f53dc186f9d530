package api

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/wire"
)

// A reply is a whole response. Nothing is sent until a handler has returned one,
// so a late failure can't leave half an answer.
type reply struct {
	status  int
	media   string
	body    []byte
	headers [][2]string
	code    wire.Code // of a problem, for the log
}

func (r reply) with(name, value string) reply {
	r.headers = append(r.headers, [2]string{name, value})
	return r
}

func jsonReply(status int, v any) reply {
	return reply{status: status, media: wire.JSON, body: jsonLine(v)}
}

func jsonLine(v any) []byte {
	text, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // the values are wire's structs
	}
	return append(text, '\n')
}

func problemReply(p *wire.Problem) reply {
	r := reply{status: p.Status, media: wire.ProblemJSON, body: jsonLine(p), code: p.Code}
	switch p.Status {
	case http.StatusUnauthorized:
		return r.with("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		return r.with("Retry-After", "1")
	}
	return r
}

func (r reply) write(w http.ResponseWriter) {
	h := w.Header()
	h.Set("Content-Type", r.media)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	for _, header := range r.headers {
		h.Set(header[0], header[1])
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a caller that has gone can't be told
}

// WriteProblem sends a problem document, for what stands in front of the handlers.
func WriteProblem(w http.ResponseWriter, p *wire.Problem) { problemReply(p).write(w) }

package api

import (
	"errors"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/wire"
)

const (
	// maxRequest bounds every body but an attestation's and a [wire.Find].
	maxRequest = 16 << 10
	maxFind    = 64 << 10
)

func malformed(format string, args ...any) *wire.Problem {
	return wire.Problemf(http.StatusBadRequest, wire.CodeMalformed, format, args...)
}

func tooLarge(format string, args ...any) *wire.Problem {
	return wire.Problemf(http.StatusRequestEntityTooLarge, wire.CodeTooLarge, format, args...)
}

// body returns the request's text and which of the accepted media types it has.
// A request that names none has the first.
func (c *call) body(limit int, accepted ...string) (text []byte, media string, err error) {
	media = accepted[0]
	if header := c.Header.Get("Content-Type"); header != "" {
		media, _, _ = mime.ParseMediaType(header)
	}
	if !slices.Contains(accepted, media) {
		return nil, "", wire.Problemf(http.StatusUnsupportedMediaType, wire.CodeMediaType,
			"the body's type is not one that this route reads; send `Content-Type: %s`", strings.Join(accepted, "` or `"))
	}
	if encoding := c.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, "", wire.Problemf(http.StatusUnsupportedMediaType, wire.CodeMediaType,
			"the body is compressed; send it with no Content-Encoding")
	}
	text, err = saved.ReadAll(c.Body, limit)
	if errors.Is(err, saved.ErrTooLarge) {
		return nil, "", tooLarge("the body is over this route's limit of %d KiB; send less in each request", limit>>10)
	}
	if err != nil {
		return nil, "", malformed("the body could not be read to its end; send it again")
	}
	return text, media, nil
}

// decode reads a small JSON object that has only the members of into.
func (c *call) decode(into any) error { return c.decodeUpTo(maxRequest, into) }

func (c *call) decodeUpTo(limit int, into any) error {
	text, _, err := c.body(limit, wire.JSON)
	if err != nil {
		return err
	}
	_, err = canon.Parse(text)
	if err == nil {
		err = record.Decode(text, into)
	}
	if err != nil {
		return malformed("the body can't be used: %v", err)
	}
	return nil
}

// params are a request's query parameters, each given once and not empty.
type params map[string]string

// params refuses names that the route doesn't know: a misspelt filter must not
// quietly select everything.
func (c *call) params(known ...string) (params, error) {
	values, err := url.ParseQuery(c.URL.RawQuery)
	if err != nil {
		return nil, malformed("the query string can't be read; percent-encode its values")
	}
	p := params{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return nil, malformed("this route has no parameter %.24q; it takes %s", name, strings.Join(known, ", "))
		}
		if len(values[name]) > 1 || values[name][0] == "" {
			return nil, malformed("%s must be given once, with a value, or left out", name)
		}
		p[name] = values[name][0]
	}
	return p, nil
}

func (p params) number(name string, fallback, least, most int64) (int64, error) {
	if p[name] == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(p[name], 10, 64)
	if err != nil || n < least || n > most {
		return 0, malformed("%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

func (p params) flag(name string, fallback bool) (bool, error) {
	switch p[name] {
	case "":
		return fallback, nil
	case "true", "false":
		return p[name] == "true", nil
	}
	return false, malformed("%s must be true or false", name)
}

func (p params) limit() (int, error) {
	n, err := p.number("limit", wire.DefaultLimit, 1, wire.MaxLimit)
	return int(n), err
}

// id returns the path's {id}.
func (c *call) id() (string, error) {
	id := c.PathValue("id")
	if !record.ValidID(id) {
		return "", malformed(`the id in the path must be %s, and not "unknown"`, record.IDRule)
	}
	return id, nil
}

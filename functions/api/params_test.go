package api

import (
	"net/http"
	"net/url"
	"strconv"
	"testing"
)

// A cursor that is accepted is the one number that the query gave, and is in range.
func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"before=12&limit=5", "before=%2B1", "before=1&before=2", "before=", "before=9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		c := call{Request: &http.Request{URL: &url.URL{RawQuery: query}}}
		p, err := c.params("before", "limit")
		if err != nil {
			return
		}
		before, err := p.number("before", 0, 1, maxSeq)
		if err != nil {
			return
		}
		given := c.URL.Query()["before"]
		if len(given) == 0 && before == 0 {
			return
		}
		if n, err := strconv.ParseFloat(given[0], 64); err != nil || len(given) != 1 || n != float64(before) || before < 1 || before > maxSeq {
			t.Errorf("%q gave the cursor %d", query, before)
		}
	})
}

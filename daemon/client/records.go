package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/wire"
)

// ErrUnsealed reports a job that is accepted and has no sealed record yet.
var ErrUnsealed = errors.New("the control plane has accepted this job and not sealed it yet; try again in a moment")

// Post sends attestations, each of one line, and returns one result for each, in order.
func (c *Client) Post(ctx context.Context, attestations [][]byte) ([]wire.Result, error) {
	body := append(bytes.Join(attestations, []byte{'\n'}), '\n')
	resp, err := c.do(ctx, request{method: http.MethodPost, path: "/api/v1/attestations", mediaType: wire.NDJSON, body: body})
	if err != nil {
		return nil, err
	}
	var results []wire.Result
	for line := range bytes.Lines(bytes.TrimSpace(resp.body)) {
		var result wire.Result
		if json.Unmarshal(line, &result) != nil || result.Line != len(results)+1 {
			return nil, c.foreign(resp)
		}
		results = append(results, result)
	}
	if len(results) != len(attestations) {
		return nil, c.foreign(resp)
	}
	return results, nil
}

// Record returns a job's record as it is stored, not verified.
func (c *Client) Record(ctx context.Context, jobID string) ([]byte, error) {
	return c.document(ctx, "/api/v1/jobs/"+url.PathEscape(jobID)+"/record", wire.JSON)
}

func (c *Client) document(ctx context.Context, path, mediaType string) ([]byte, error) {
	resp, err := c.do(ctx, get(path))
	switch {
	case err != nil:
		return nil, err
	case resp.status == http.StatusAccepted:
		return nil, ErrUnsealed
	case resp.mediaType() != mediaType:
		return nil, c.foreign(resp)
	}
	return resp.body, nil
}

// Records yields the org's chain after a seq, not verified, holding one page at a time.
func (c *Client) Records(ctx context.Context, after int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for next := &after; next != nil; {
			path := fmt.Sprintf("/api/v1/records?after=%d&limit=%d", *next, wire.MaxLimit)
			page, err := call(ctx, c, get(path), nil, func(p wire.Page) bool {
				return p.Records != nil && (p.Next == nil || *p.Next > *next)
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, stored := range page.Records {
				if !yield(stored, nil) {
					return
				}
			}
			next = page.Next
		}
	}
}

// Keys fetches the control plane's published key set.
func (c *Client) Keys(ctx context.Context) (keyset.Set, error) {
	return FetchKeys(ctx, c.url+wire.KeysPath)
}

// FetchKeys fetches a key set, sending no token. An address with no path stands
// for the key set of the control plane there.
func FetchKeys(ctx context.Context, address string) (keyset.Set, error) {
	u, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = wire.KeysPath
	}
	c, err := New(u.Scheme+"://"+u.Host, "")
	if err != nil {
		return nil, err
	}
	resp, err := c.do(ctx, get(u.RequestURI()))
	if err != nil {
		return nil, err
	}
	keys, err := keyset.Read(bytes.NewReader(resp.body))
	if err != nil {
		return nil, fmt.Errorf("%s%s: %w", c.url, u.Path, err)
	}
	return keys, nil
}

package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/wire"
)

func finder(t *testing.T, answer func(asked []wire.Key) wire.Found) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req wire.Find
		if err := json.UnmarshalRead(r.Body, &req); err != nil || len(req.Keys) == 0 || len(req.Keys) > wire.MaxKeys {
			t.Errorf("asked for %d keys: %v", len(req.Keys), err)
			return
		}
		_ = json.MarshalWrite(w, answer(req.Keys))
	}))
	t.Cleanup(server.Close)
	c, err := New(server.URL, token)
	if err != nil {
		t.Fatal(err)
	}
	c.backoff = time.Millisecond
	return c
}

func TestFindAsksUntilEveryKeyIsAnswered(t *testing.T) {
	var keys []wire.Key
	for i := range 1200 {
		keys = append(keys, wire.FileKey(fmt.Sprint(i%1100), "id"))
	}
	waited := false
	c := finder(t, func(asked []wire.Key) wire.Found {
		n := min(len(asked), 170)
		found := wire.Found{Records: []jsontext.Value{[]byte(`"shared"`)}, Rest: asked[n:]}
		for _, key := range asked[:n] {
			if key == keys[0] && !waited {
				found.Unsealed, waited = []wire.Key{key}, true
				continue
			}
			if key == keys[1] {
				found.Cut = []wire.Key{key}
			}
			found.Records = append(found.Records, fmt.Appendf(nil, "%q", key))
		}
		return found
	})
	records, cut, err := c.Find(t.Context(), keys)
	if err != nil || len(records) != 1101 || !slices.Equal(cut, keys[1:2]) {
		t.Errorf("got %d records, cut %v, %v", len(records), cut, err)
	}
	if records, _, err := c.Find(t.Context(), nil); err != nil || records != nil {
		t.Errorf("no keys gave %q, %v", records, err)
	}
}

func TestFindFailsWhereItCannotFinish(t *testing.T) {
	keys := []wire.Key{wire.FileKey("a", "id"), wire.FileKey("b", "id")}
	for name, found := range map[string]wire.Found{
		"no progress": {Rest: keys}, "another key": {Rest: []wire.Key{"other"}}, "never sealed": {Unsealed: keys},
	} {
		_, _, err := finder(t, func([]wire.Key) wire.Found { return found }).Find(t.Context(), keys)
		if err == nil || errors.Is(err, ErrSealing) != (found.Unsealed != nil) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

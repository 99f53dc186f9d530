package issuer

import (
	"context"
	"crypto"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/functions/tenant"
)

const (
	// keyLife is how long a key that the issuer has withdrawn may still be believed.
	keyLife = time.Hour
	// askEvery is the least time between two fetches, whatever tokens come.
	askEvery     = 10 * time.Second
	fetchTimeout = 5 * time.Second
	maxKeySet    = 1 << 20
)

// A keyCache holds the issuer's keys. The library's own fetches them again for every
// token that doesn't verify, and believes a withdrawn key until then.
type keyCache struct {
	issuer string
	now    func() time.Time
	held   atomic.Pointer[fetched]

	asking  sync.Mutex
	asked   time.Time
	failure error // of the last fetch
}

type fetched struct {
	at   time.Time
	keys map[string]*rsa.PublicKey
}

func (c *keyCache) get(ctx context.Context, id string) (oidc.KeySet, error) {
	if key := c.fresh(id); key != nil {
		return key, nil
	}
	failure := c.refresh(ctx)
	if key := c.fresh(id); key != nil {
		return key, nil
	}
	if failure != nil {
		return nil, fmt.Errorf("%w (%s): %w", tenant.ErrIssuerAway, c.issuer, failure)
	}
	return nil, refused("its key is not one that %s publishes", c.issuer)
}

func (c *keyCache) fresh(id string) oidc.KeySet {
	held := c.held.Load()
	if held == nil || held.keys[id] == nil || c.now().Sub(held.at) >= keyLife {
		return nil
	}
	return &oidc.StaticKeySet{PublicKeys: []crypto.PublicKey{held.keys[id]}}
}

func (c *keyCache) refresh(ctx context.Context) error {
	c.asking.Lock()
	defer c.asking.Unlock()
	if c.now().Sub(c.asked) < askEvery {
		return c.failure
	}
	// Others wait for this answer, so the caller can't spoil it by hanging up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	keys, err := fetchKeys(ctx, c.issuer)
	c.asked, c.failure = c.now(), err
	if err == nil {
		c.held.Store(&fetched{c.asked, keys})
	}
	return err
}

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func fetchKeys(ctx context.Context, issuer string) (map[string]*rsa.PublicKey, error) {
	address, err := discover(ctx, issuer)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	answer, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if answer.StatusCode != http.StatusOK || json.UnmarshalRead(io.LimitReader(answer.Body, maxKeySet), &set) != nil {
		return nil, fmt.Errorf("%s answered %s, with no key set", address, answer.Status)
	}
	keys := map[string]*rsa.PublicKey{}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || key.Use == "enc" {
			continue // one of another kind spoils no other
		}
		if public, ok := key.Key.(*rsa.PublicKey); ok {
			keys[key.KeyID] = public
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no RSA signing key", address)
	}
	return keys, nil
}

// discover returns the address of the issuer's key set.
func discover(ctx context.Context, issuer string) (string, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), issuer)
	if err != nil {
		return "", err
	}
	var metadata struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return "", err
	}
	own, ownErr := url.Parse(issuer)
	keys, err := url.Parse(metadata.Keys)
	if err != nil || ownErr != nil || keys.Scheme != "https" && (keys.Scheme != own.Scheme || keys.Host != own.Host) {
		return "", errors.New("its jwks_uri is not an https URL")
	}
	return metadata.Keys, nil
}

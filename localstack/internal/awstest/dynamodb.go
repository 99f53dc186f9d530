package awstest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"

	"github.com/sivchari/kumo"

	"github.com/countersign/countersign/localstack/internal/proxytest"
)

// EnvMoto is the setting that names a moto server to use in place of kumo.
// Test packages that share one must run one at a time (go test -p 1).
const EnvMoto = "COUNTERSIGN_TEST_DYNAMODB_URL"

// dynamoDB returns the process's one emulator: kumo's servers share their state anyway.
var dynamoDB = sync.OnceValues(func() (http.Handler, error) {
	address := os.Getenv(EnvMoto)
	if address == "" {
		return proxy(kumo.NewServer().URL)
	}
	moto, err := proxy(address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", EnvMoto, err)
	}
	// moto's conditions hold only for one request at a time, so a request
	// keeps its turn even after its client has gone.
	var turn sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		moto.ServeHTTP(w, r.WithContext(ctx))
	}), nil
})

func proxy(address string) (http.Handler, error) {
	target, err := url.Parse(address)
	if err != nil || target.Hostname() != "localhost" && !net.ParseIP(target.Hostname()).IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback URL such as http://127.0.0.1:5000", address)
	}
	moto := proxytest.To(address)
	moto.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	moto.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		answer(w, http.StatusBadGateway, map[string]string{"__type": "EmulatorUnreachable", "message": err.Error()})
	}
	return moto, nil
}

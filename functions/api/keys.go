package api

import (
	"log/slog"
	"net/http"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/shared/wire"
)

// Keys returns the handler of the keys function, which publishes the ring's
// public keys to anyone, on any origin.
func Keys(ring signer.Ring, log *slog.Logger) http.Handler {
	routes := newRouter(log, keysRoutes(ring))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		routes.ServeHTTP(w, r)
	})
}

// KeysRoutes returns the patterns that [Keys] serves.
func KeysRoutes() []string { return patterns(keysRoutes(signer.Ring{})) }

func keysRoutes(ring signer.Ring) []route {
	return []route{{"GET " + wire.KeysPath, func(c *call) (reply, error) {
		set, err := ring.Set(c.Context())
		return jsonReply(http.StatusOK, set).with("Cache-Control", "public, max-age=300"), err
	}}}
}

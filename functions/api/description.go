package api

import (
	_ "embed"

	"github.com/countersign/countersign/shared/wire"
)

//go:embed openapi.json
var description []byte

// describe serves the API's OpenAPI description to anyone, on any origin.
func describe(c *call) (reply, error) {
	return c.static(wire.JSON, description).with("Access-Control-Allow-Origin", "*"), nil
}

package gateway

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxBatch = 32

// JSON-RPC's own error codes, and then ours.
const (
	codeParse    = -32700
	codeRequest  = -32600
	codeMethod   = -32601
	codeParams   = -32602
	codeInternal = -32603

	codeUnauthorized = -32001
	codeForbidden    = -32003
	codeNotFound     = -32004
	codeBusy         = -32029
)

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

type call struct {
	Version string         `json:"jsonrpc"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
	// ID is nil in a notification.
	ID jsontext.Value `json:"id"`

	invalid bool
}

type response struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  any            `json:"result,omitzero"`
	Error   *rpcError      `json:"error,omitzero"`
}

func failure(id jsontext.Value, err *rpcError) response {
	return response{Version: "2.0", ID: id, Error: err}
}

var errNotACall = &rpcError{
	codeRequest, `a call is an object with "jsonrpc": "2.0", a "method", and optionally "params" and a string or number "id"`,
}

// parse returns the calls in a body, and whether they came as a batch.
func parse(body jsontext.Value) (calls []call, batch bool, _ *rpcError) {
	if !body.IsValid() {
		return nil, false, &rpcError{codeParse, "the body is not one JSON value in UTF-8, free of duplicate members"}
	}
	values := []jsontext.Value{body}
	batch = body.Kind() == '['
	if batch {
		values = nil
		dec := jsontext.NewDecoder(bytes.NewReader(body))
		_, err := dec.ReadToken()
		for err == nil && len(values) <= maxBatch && dec.PeekKind() != ']' {
			var value jsontext.Value
			value, err = dec.ReadValue()
			values = append(values, value.Clone())
		}
		if len(values) == 0 || len(values) > maxBatch {
			return nil, false, &rpcError{codeRequest, fmt.Sprintf("a batch holds 1 to %d calls", maxBatch)}
		}
	}
	for _, value := range values {
		var c call
		err := json.Unmarshal(value, &c)
		if kind := c.ID.Kind(); c.ID != nil && kind != '"' && kind != '0' && kind != 'n' {
			c.ID, c.invalid = nil, true
		}
		kind := c.Params.Kind()
		if err != nil || c.Version != "2.0" || c.Method == "" || c.Params != nil && kind != '{' && kind != '[' && kind != 'n' {
			c.invalid = true
		}
		calls = append(calls, c)
	}
	return calls, batch, nil
}

// decode reads named parameters, and refuses any that into lacks.
func (c call) decode(into any) error {
	if c.Params == nil || json.Unmarshal(c.Params, &[0]any{}) == nil { // none, null or []
		return nil
	}
	if err := json.Unmarshal(c.Params, into, json.RejectUnknownMembers(true)); err != nil {
		return &rpcError{codeParams, "params must be an object like " + example(into)}
	}
	return nil
}

func example(params any) string {
	text, _ := json.Marshal(reflect.Zero(reflect.TypeOf(params).Elem()).Interface()) // plain structs always have a JSON form
	return string(text)
}

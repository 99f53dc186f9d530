package agent

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A problem is a member that reports an error: a string, or an object with a message. Any value but null counts.
type problem struct {
	given   bool
	message string
}

// UnmarshalJSONFrom accepts any value.
func (p *problem) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	text, err := dec.ReadValue()
	var object struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(text, &object, jsontext.AllowInvalidUTF8(true)) != nil {
		_ = json.Unmarshal(text, &object.Message, jsontext.AllowInvalidUTF8(true)) // or else there is no message
	}
	*p = problem{text.Kind() != 'n', object.Message}
	return err
}

package saved

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// What [Describe] says of the product's own files.
const (
	KeySet     = "a key set"
	Record     = "a record"
	Checkpoint = "a signed checkpoint"
	NotJSON    = "not a JSON object"
)

// Describe names what a file holds, for the message about one given in the
// wrong place: "a key set", "an HTML page", "a saved HTTP error (…)".
func Describe(text []byte) string {
	text = bytes.TrimSpace(text)
	switch {
	case len(text) == 0:
		return "empty"
	case text[0] == '<':
		return "an HTML or XML page, probably a saved error or sign-in page"
	case bytes.HasPrefix(text, []byte("HTTP/")):
		return "an HTTP response saved with its headers; save the body alone"
	case bytes.Contains(text, []byte("\n— ")):
		return Checkpoint
	case text[0] == '[':
		return "a JSON array"
	}
	var doc map[string]jsontext.Value
	dec := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if json.UnmarshalDecode(dec, &doc) != nil {
		return NotJSON
	}
	switch {
	case doc["keys"] != nil:
		return KeySet
	case doc["checkpoint"] != nil:
		return "a bundle"
	case doc["ver"] != nil:
		return Record
	case doc["records"] != nil:
		return "one page of the records API; `countersign export` writes the chain"
	case doc["status"] != nil && doc["title"] != nil:
		return fmt.Sprintf("a saved HTTP error (%.3q: %.200q)", unquote(doc["status"]), unquote(doc["detail"]))
	case doc["message"] != nil && len(doc) == 1:
		return fmt.Sprintf("a saved HTTP error (%.200q)", unquote(doc["message"]))
	}
	return "some other JSON object"
}

func unquote(value jsontext.Value) []byte { return bytes.Trim(value, `"`) }

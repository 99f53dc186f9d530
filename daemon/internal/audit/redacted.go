package audit

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/redact"
)

// Redacted returns a line of the log for showing, and its event. It redacts again, because other programs may have
// written the line. With an error the line is no event, and what is returned is text, not JSON.
func Redacted(line []byte) ([]byte, Entry, error) {
	value := jsontext.Value(line).Clone()
	err := value.Format(jsontext.AllowInvalidUTF8(true))
	if err == nil {
		value, err = redact.JSON(value)
	}
	e, decodeErr := Decode(value)
	if err := cmp.Or(err, decodeErr); err != nil {
		return []byte(redact.String(strings.ToValidUTF8(string(line), "\ufffd"))), Entry{}, err
	}
	return value, e, nil
}

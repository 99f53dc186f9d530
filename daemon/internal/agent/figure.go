package agent

import (
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
)

// A figure is a member that should be a number. Any other value spoils only that figure.
type figure struct {
	value        float64
	given, valid bool
}

// UnmarshalJSONFrom accepts any value.
func (f *figure) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	text, err := dec.ReadValue()
	value, parseErr := strconv.ParseFloat(string(text), 64)
	*f = figure{value, true, parseErr == nil && !math.Signbit(value)}
	return err
}

func (f figure) count() record.Count {
	if !f.valid || f.value > MaxTokens || f.value != math.Trunc(f.value) {
		return record.Count{}
	}
	return record.Known(int64(f.value))
}

// extra is count for a member that is left out when there were none.
func (f figure) extra() record.Count {
	if !f.given {
		return record.Known[int64](0)
	}
	return f.count()
}

func (f figure) cost() record.Fact[float64] {
	if !f.valid || f.value > MaxCost {
		return record.Fact[float64]{}
	}
	return record.Known(f.value)
}

package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/countersign/countersign/daemon/internal/escape"
)

// A table is a result's text, in columns.
type table struct{ rows [][]string }

// newTable starts a table with one column for each word of header.
func newTable(header string) *table { return &table{[][]string{strings.Fields(header)}} }

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = escape.Line(cell)
	}
	t.rows = append(t.rows, cells)
}

func (t *table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder takes everything
	return strings.TrimSuffix(text.String(), "\n")
}

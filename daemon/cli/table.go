package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/countersign/countersign/daemon/internal/escape"
)

// reportTable reports items as a table. An item's row has one cell for each word of header.
func reportTable[T any](a *app, items []T, header string, row func(T) []string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(table, strings.ReplaceAll(header, " ", "\t"))
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = escape.Line(cell)
		}
		_, _ = fmt.Fprint(table, "\n", strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a Builder takes everything
	return a.Report(items, text.String())
}

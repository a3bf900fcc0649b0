package web

import (
	"bufio"
	"context"
	"encoding/csv"
	"log/slog"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
)

// sendTable streams the rows that fill writes, as a CSV file under a line of column names.
func sendTable(w http.ResponseWriter, r *http.Request, name, columns string, fill func(context.Context, *csv.Writer) error) error {
	file := &download{w: w, name: name, extension: "csv", contentType: "text/csv; charset=utf-8"}
	out := bufio.NewWriterSize(file, 64<<10)
	_, _ = out.WriteString("\uFEFF" + columns + "\n") // with a BOM, or Excel reads Chinese in another encoding
	// An export may outlast a call's time limit; it ends when its reader leaves or stalls.
	err := fill(context.WithoutCancel(r.Context()), csv.NewWriter(out))
	if err == nil {
		err = out.Flush()
	}
	if err != nil && file.started {
		slog.Warn("an export was cut short", "of", name, "error", err)
		panic(http.ErrAbortHandler) // so that half a table cannot pass for a whole one
	}
	return err
}

// textCell keeps a spreadsheet from running text, or from rounding it as a number.
func textCell(text string) string { return inert(tiercsv.Guard(text)) }

package client

import (
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// ExportAudit copies all entries that match to w, as csv or json, however long that takes.
func (c *Client) ExportAudit(ctx context.Context, f record.AuditFilter, format string, w io.Writer) error {
	return c.download(ctx, api.ExportAudit.URL(api.ExportParams{AuditSearch: api.AuditSearchOf(f), Format: format}), w)
}

func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	patient := *c.http
	patient.Timeout = 0
	resp, err := c.send(ctx, &patient, http.MethodGet, path, http.NoBody)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if disposition, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Disposition")); disposition != "attachment" {
		return c.refusal(resp)
	}
	if _, err := io.Copy(w, resp.Body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

package store

import "github.com/sluice-gateway/sluice/internal/api/record"

// Repeat queues an incident's event for those of the channels that are of
// the kind, and have no message about it waiting. So repeats never pile up.
func (r *Round) Repeat(kind record.ChannelKind, channels []string, e record.Event) {
	r.writes.Queue(`
		INSERT INTO alert_messages (channel_id, event) SELECT id, $3 FROM alert_channels c
		WHERE kind = $1 AND name = ANY ($2)
			AND NOT EXISTS (SELECT FROM alert_messages WHERE channel_id = c.id AND event -> 'incident' ->> 'id' = $4)
		FOR KEY SHARE`, kind, channels, storeEvent(e), e.Incident.ID)
}

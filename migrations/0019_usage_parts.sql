-- +goose Up

-- Where each part of a large row starts, as wire.UsageBatch.InParts orders it. Reading one key then fetches only its part.
ALTER TABLE usage_log ADD spent_offsets integer[], ADD label_offsets integer[];

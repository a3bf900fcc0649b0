-- +goose Up
-- The plan whose canary the instance ran in the second of the refusal, or 0.
ALTER TABLE refusals ADD COLUMN canary bigint NOT NULL DEFAULT 0;

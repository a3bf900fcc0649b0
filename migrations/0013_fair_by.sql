-- +goose Up
-- The entry of a rule's fairBy that a refusal's key is a value of; empty for any other refusal.
ALTER TABLE refusals ADD COLUMN fair_by text NOT NULL DEFAULT '';

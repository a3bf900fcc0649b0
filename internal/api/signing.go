package api

import "github.com/sluice-gateway/sluice/internal/api/record"

// Replacing the signing key.
var (
	GetKeyStatus = declare[None, None, record.KeyStatus]("getKeyStatus",
		"GET /signing-key/status", TeamAdmin, "Show which signing key each instance goes by")
	ReplaceSigningKey = declare[None, record.KeyReplacement, record.KeyStatus]("replaceSigningKey",
		"POST /signing-key/replace", TeamAdmin, "Make a new signing key, and retire the old one")
)

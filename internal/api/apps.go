package api

import "github.com/sluice-gateway/sluice/internal/api/record"

// AppList is the apps that the caller may view.
type AppList struct {
	Apps []record.AppStatus `json:"apps"`
}

// NewApp asks for an app with no release.
type NewApp struct {
	Name string `json:"name" jsonschema:"required"`
}

// Reason is all that some calls take. It goes into the audit.
type Reason struct {
	Reason string `json:"reason" jsonschema:"required"`
}

// Archival says whether an app is closed to changes.
type Archival struct {
	Archived bool `json:"archived"`
}

// InstanceList is an app's instances that were seen lately.
type InstanceList struct {
	Instances []record.Instance `json:"instances"`

	RedisMismatch string `json:"redisMismatch,omitempty" doc:"Their Redis servers, if they differ."`
}

// SigningKey is the public key that instances check releases against.
type SigningKey struct {
	Key string `json:"key"`
}

package wire

// FromFallback is the Status.Source of an instance that has had no release, and enforces its fallback rules.
const FromFallback = "fallback"

// Placement is the part of a Status that says how an instance stands among the app's others.
type Placement struct {
	// Pod means that Kubernetes runs it, and replaces it under a new name.
	Pod bool `json:"pod,omitempty"`
	// Stopping means that it has been told to stop, so that its silence will be no loss.
	Stopping bool `json:"stopping,omitempty"`
	// Redis is absent with no cluster limit, while Redis is away, and for some seconds after its mark changes.
	Redis RedisInUse `json:"redis,omitzero"`
}

// RedisInUse says where an instance keeps its totals.
type RedisInUse struct {
	// Mark is kept in Redis, and so is the same for all who share their totals, whatever address they use.
	Mark    string `json:"mark"`
	Address string `json:"address"` // only for people to read
}

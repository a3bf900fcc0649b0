package wire

// MaxRefusalText is the most bytes in a text of a Refusal that a client chose.
const MaxRefusalText = 256

// Refusal is one request that a rule refused. It holds no query and no secret.
type Refusal struct {
	At        int64  `json:"at"`               // Unix µs, on the instance's clock
	Seq       int64  `json:"seq,omitempty"`    // of the release in force; 0 for a rule file
	Canary    int64  `json:"canary,omitempty"` // the plan whose canary was in force
	Rule      string `json:"rule"`
	Resource  string `json:"resource,omitempty"`
	Status    int    `json:"status"`
	RetryMs   int64  `json:"retryMs,omitempty"`
	RequestID string `json:"id,omitempty"`
	KeyID
	Client string `json:"client,omitempty"`
	Method string `json:"method,omitempty"`
	Host   string `json:"host,omitempty"`
	Path   string `json:"path,omitempty"`
}

// Details is how many keys and refusals the report names.
func (r *Report) Details() int {
	n := len(r.Refusals)
	for _, keys := range r.Keys {
		n += len(keys.Top)
	}
	return n
}

// WithoutDetails returns the report with its keys and refusals counted, but not named.
func (r *Report) WithoutDetails() Report {
	bare := *r
	bare.Keys, bare.Refusals, bare.Unlisted = make(map[string]RuleKeys, len(r.Keys)), nil, r.Unlisted+int64(len(r.Refusals))
	for rule, keys := range r.Keys {
		bare.Keys[rule] = keys.Cut(0)
	}
	return bare
}

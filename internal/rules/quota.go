package rules

import "time"

// ShortestQuota is the window from which a cluster limit is a quota.
const ShortestQuota = time.Hour

// IsQuota reports whether the console holds the limit's usage.
func (l *Limit) IsQuota() bool { return l.Scope == Cluster && l.Window.Length() >= ShortestQuota }

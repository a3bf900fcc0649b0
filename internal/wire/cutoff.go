package wire

import "time"

// JavaTimeout is the least that a console has a Java client wait for its token
// server. Sentinel's 20 ms is less than the server may wait for Redis or the console.
const JavaTimeout = 100 * time.Millisecond

// CutOff tells of the Java clients that have lost the token server. Each admits its share of a
// cluster limit by itself, which no ledger hears of, so the other instances leave that part unused.
type CutOff struct {
	Clients   int  `json:"clients"`           // that are cut off
	Java      int  `json:"java"`              // all the app's clients
	Instances int  `json:"instances"`         // among which the published shares are divided
	InPeers   bool `json:"inPeers,omitempty"` // Down.Peers counts the clients, as no token server is live
}

// Share is the part of a limit that an instance of that kind leaves to the clients.
func (c CutOff) Share(kind string) float64 {
	// Whoever asks a token server is connected, so to hear that none is can only be old news.
	outdated := kind == TokenServerKind && c.Clients == c.Java
	if outdated || c.Clients >= c.Instances {
		return 0
	}
	return float64(c.Clients) / float64(c.Instances)
}

package agent

import (
	"slices"
	"sync"
)

// Extension is an optional part of an instance. It lets a service choose the
// libraries that it links. Any of its steps may be nil.
type Extension struct {
	Configure func(*Config) error // before the instance starts
	Start     func(*Agent) error
	Stop      func() // after it has stopped, if Configure succeeded
}

// Start loads the rule file or the snapshot before it returns, and lets any other instances make
// room under its cluster limits. It waits for nothing else: Loaded tells when rules are in force.
func Start(cfg Config, extensions ...Extension) (_ *Agent, err error) {
	var stops []func()
	stop := sync.OnceFunc(func() {
		for _, stop := range slices.Backward(stops) {
			stop()
		}
	})
	defer func() {
		if err != nil {
			stop()
		}
	}()
	for _, e := range extensions {
		if e.Configure != nil {
			if err := e.Configure(&cfg); err != nil {
				return nil, err
			}
		}
		if e.Stop != nil {
			stops = append(stops, e.Stop)
		}
	}
	a, err := launch(cfg)
	if err != nil {
		return nil, err
	}
	stops = append(stops, a.stop)
	a.stop = stop
	for _, e := range extensions {
		if e.Start != nil {
			if err := e.Start(a); err != nil {
				return nil, err
			}
		}
	}
	return a, nil
}

package agent

import "github.com/sluice-gateway/sluice/internal/rules"

// startUnreleased lets a service serve once its console has said that the app has no release,
// so that its resources show before the first rule is written. It is not ready until there is one.
func (a *Agent) startUnreleased() error {
	a.applying.Lock()
	defer a.applying.Unlock()
	if a.cfg.Kind != Service || a.cfg.FallbackFile != "" || a.state().live != nil {
		return nil
	}
	return a.cfg.Enforce(new(rules.Set))
}

package agent

import (
	"github.com/sluice-gateway/sluice/internal/token"
)

const (
	problemTokens = "tokens"
	jwksFile      = "jwks.json"
)

// verifyTokens gives the engine its authority, before any rules. The issuer's keys are kept in the folder, if there is one.
func (a *Agent) verifyTokens() (err error) {
	cfg := token.Config{Secret: a.cfg.JWTSecret, Report: func(problem error) { a.setProblem(problemTokens, problem) }}
	if f := a.folder; f != nil {
		cfg.Saved, _ = f.read(jwksFile) // without it, the first fetch brings them
		cfg.Save = func(keys []byte) {
			if err := f.write(jwksFile, keys); err != nil {
				a.log.Warn("cannot save the JWKS, so a restart will need its server", "error", err)
			}
		}
	}
	a.tokens, err = token.New(cfg)
	if err == nil && a.cfg.Kind != TokenServer { // which sees no requests
		a.cfg.Engine.UseTokens(a.tokens)
	}
	return err
}

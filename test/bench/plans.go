package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("plans", "a verified token, a tier, a monthly quota and an adaptive limit beside three token buckets", func(t harness.T) {
	r := newRig(t)
	var tokens, tiers strings.Builder
	for i := range users {
		user := fmt.Sprint("u", i+1)
		fmt.Fprintln(&tokens, tokentest.Shared.Sign(tokentest.Claims{"sub": user, "exp": time.Now().Add(24 * time.Hour).Unix()}))
		fmt.Fprintf(&tiers, "%s,pro\n", user)
	}
	plans := r.sluice("plans", r.render("plans.yaml", site{}), "--jwt-secret", tokentest.Secret)
	plans.warmUp = 5 * time.Second // for each token to have been verified once
	importTiers(t, r.console, plans.name, harness.WriteFile(t, "tiers.csv", tiers.String()))
	awaitTiers(r.console, plans.name)

	// Both get the tokens, so that they have as many bytes to pass on.
	customers := workload{name: "proxied", path: proxied.path, tokens: harness.WriteFile(t, "tokens", tokens.String())}
	printTable(comparisonHead, r.compare(plans, r.sluice("buckets", r.rules()), customers, 1.15, 1.05))
})

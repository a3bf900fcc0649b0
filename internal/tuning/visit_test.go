package tuning

import "github.com/sluice-gateway/sluice/internal/engine"

func (v visit) HeaderValues(_ string, to *engine.Values) { to.Add(v.user) }

package alert

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func TestAnAlertOnLostInstancesAlsoTellsOfRefusedTokens(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "Lost", Condition: record.InstanceLost})
	r.troubles = []record.Trouble{{App: "shop", Condition: record.TokenRefused, Subject: "gw"}}
	r.expect(aRound, "FIRING · shop · Lost | Instances whose token was revoked or has expired: 1 | gw")
	r.troubles = append(r.troubles, record.Trouble{App: "shop", Condition: record.InstanceLost, Subject: "other"})
	r.expect(aRound, "FIRING · shop · Lost | Instances lost: 1 | other")
	r.troubles = r.troubles[1:]
	r.expect(2*calmFor, "RESOLVED · shop · Lost | Cleared after 14s")
}

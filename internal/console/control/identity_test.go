package control_test

import (
	"bytes"
	"errors"
	"maps"
	"testing"

	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestARuleKeepsItsIdentityThroughRenamesAndRestarts(t *testing.T) {
	database := pgtest.URL(t)
	c := startConsole(t, database, nil)
	c.MustPublish(0, only(limit("a", 1)))
	c.MustPublish(1, control.PutRule("a", limit("a", 2)))
	c.MustPublish(2, control.PutRule("a", limit("b", 2)))
	c.Stop()
	c = startConsole(t, database, nil)
	c.MustPublish(3, control.PutRule("b", limit("c", 2)))
	c.MustPublish(4, control.PutRule("", limit("a", 9)))

	db, err := store.Open(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	app, err := db.App(t.Context(), "shop")
	if err != nil {
		t.Fatal(err)
	}
	sealed, err := db.Sealed(t.Context(), app.ID)
	if err != nil {
		t.Fatal(err)
	}
	want := rules.Identities{"c": "a", "a": "a@5"}
	if got := c.OpenEnvelope(string(sealed.Envelope)).Identities; !maps.Equal(got, want) {
		t.Errorf("the release has the identities %v, want %v", got, want)
	}
	key, _ := wire.ParseKey(c.PublicKey())
	altered := bytes.Replace(sealed.Envelope, []byte("a@5"), []byte("a@6"), 1)
	if _, err := wire.Open(altered, "shop", key); !errors.Is(err, wire.ErrUntrusted) {
		t.Errorf("altered identities give %v, want them refused", err)
	}
}

package agent

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// signedPage is a page of the tier table whose signature has been checked.
type signedPage struct {
	wire.TierPage
	sealed []byte
	key    ed25519.PublicKey
}

func (a *Agent) openTiers(sealed []byte) (signedPage, error) {
	key := a.state().key
	page, err := wire.OpenTiers(sealed, a.cfg.App, key)
	return signedPage{page, sealed, key}, err
}

// tierAnswer is the answer to one wire.TierAsk, from the console or from the saved file.
type tierAnswer struct {
	first signedPage
	next  func() (signedPage, error)
}

// copyTo reads the answer to its end. Each page goes to use, and then to saved as a line.
func (t tierAnswer) copyTo(saved io.Writer, use func(keysByTier map[string][]string) error) (err error) {
	page := t.first
	for part := 0; ; part++ {
		if page.Part != part || page.Nonce != t.first.Nonce {
			return errOutOfOrder
		}
		if err := use(page.Keys); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(saved, "%s\n", page.sealed) // tierFile.record reports a failure
		if !page.More {
			return nil
		}
		page, err = t.next()
		if err != nil {
			return err
		}
	}
}

func (a *Agent) dialTiers(ctx context.Context) (*websocket.Conn, error) {
	conn, err := a.dial(ctx, wire.TierFeedPath(a.cfg.App))
	if err == nil {
		conn.SetReadLimit(wire.MaxMessage)
	}
	return conn, err
}

// askForTiers returns once the first page has come.
func (a *Agent) askForTiers(ctx context.Context, conn *websocket.Conn, after int64) (answer tierAnswer, err error) {
	ask := wire.TierAsk{After: after, Nonce: rand.Text()}
	sending, cancel := context.WithTimeout(ctx, tierPatience)
	defer cancel()
	if err := wsjson.Write(sending, conn, ask); err != nil {
		return answer, err
	}
	answer.next = func() (signedPage, error) {
		reading, cancel := context.WithTimeout(ctx, tierPatience)
		defer cancel()
		_, sealed, err := conn.Read(reading)
		if err != nil {
			return signedPage{}, err
		}
		return a.openTiers(sealed)
	}
	answer.first, err = answer.next()
	if err == nil && answer.first.Nonce != ask.Nonce {
		return answer, errOutOfOrder
	}
	return answer, err
}

package agent

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	problemTiers     = "tier table"
	problemTiersDisk = "tier table on disk"
	// tierRedial is short, so that the table is right soon after the uplink is back. No dial is made before that.
	tierRedial = 250 * time.Millisecond
	// tierPatience is for one page. It allows for a console that has many whole tables to send at once.
	tierPatience = 15 * time.Second
)

var errOutOfOrder = errors.New("a part of the tier table is not the one that was due")

// tierCopy is the instance's copy of the tier table. After the start, only keepTiers uses it.
type tierCopy struct {
	*Agent
	table    *engine.TierTable // in force; nil before the first
	seq      int64
	signedBy ed25519.PublicKey
	outworn  bool // it can number no more tiers
	file     tierFile
	// unsavedTrouble is "" while the file has all that is in force.
	unsavedTrouble string
}

// startTiers takes up the saved table if the rules need it, and returns the job that keeps it current.
func (a *Agent) startTiers() func(context.Context) {
	c := &tierCopy{Agent: a, file: tierFile{in: a.spentIn}}
	if a.Rules().UsesTierTable() {
		c.restore()
	}
	if !a.followsTiers() {
		a.cfg.Engine.SetTierTrouble(wire.TierTableDetached)
	}
	return c.keepTiers
}

func (a *Agent) followsTiers() bool { return a.cfg.Console != "" && a.cfg.RuleFile == "" }

// awaitsTiers holds back readiness until the first try for the table is over: without it, paying customers would be refused.
func (a *Agent) awaitsTiers(s *state) bool {
	return a.followsTiers() && !s.triedTiers && s.live.rules.UsesTierTable()
}

// noteLoaded closes ready once the instance has what it needs. It needs a.mu.
func (a *Agent) noteLoaded(s *state) {
	if s.live != nil && !closed(a.ready) && !a.awaitsTiers(s) {
		close(a.ready)
	}
}

// report tells the rest of the agent where the copy stands.
func (c *tierCopy) report() {
	var seq *int64
	if c.table != nil {
		seq = new(c.seq)
	}
	if now := c.state(); now.triedTiers && reflect.DeepEqual(now.tierSeq, seq) {
		return
	}
	c.update(func(s *state) {
		s.triedTiers = true
		s.tierSeq = seq
		c.noteLoaded(s)
	})
}

// keepTiers follows the console's table for as long as the rules use it.
func (c *tierCopy) keepTiers(ctx context.Context) {
	for c.awaitNeed(ctx) {
		if c.table == nil {
			c.restore()
		}
		if !c.followsTiers() {
			if c.table == nil {
				c.log.Warn("the rules use the tier table, which comes only from a console: every key gets the plain threshold")
			}
			return
		}
		for first := true; c.Rules().UsesTierTable(); first = false {
			if first || c.Connected() {
				c.noteEnd(ctx, c.follow(ctx))
			}
			if !sleep(ctx, tierRedial) {
				return
			}
		}
	}
}

// awaitNeed returns true when the rules use the table, or false when ctx has ended.
func (c *tierCopy) awaitNeed(ctx context.Context) bool {
	for !c.Rules().UsesTierTable() {
		select {
		case <-c.released:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// noteEnd records that a connection is over, which is no fault if the rules have stopped using the table.
func (c *tierCopy) noteEnd(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	c.cfg.Engine.SetTierTrouble(wire.TierTableBehind)
	if err != nil {
		err = fmt.Errorf("cannot follow the tier table: %w", err)
	}
	c.setProblem(problemTiers, err)
	c.report()
}

// follow asks for one change after another, on one connection.
func (c *tierCopy) follow(ctx context.Context) error {
	conn, err := c.dial(ctx, wire.TierFeedPath(c.cfg.App))
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(wire.MaxMessage)
	for c.Rules().UsesTierTable() {
		if err := c.catchUp(ctx, conn); err != nil {
			return err
		}
		c.cfg.Engine.SetTierTrouble(c.unsavedTrouble)
		c.setProblem(problemTiers, nil)
		c.report()
	}
	return nil
}

// catchUp makes one TierAsk, and puts the answer in force and on disk.
func (c *tierCopy) catchUp(ctx context.Context, conn *websocket.Conn) error {
	ask := wire.TierAsk{After: c.seq, Nonce: rand.Text()}
	if c.table == nil || c.outworn || !c.signedBy.Equal(c.state().key) || c.file.needsWhole() {
		ask.After = wire.NoTierTable
	}
	sending, cancel := context.WithTimeout(ctx, tierPatience)
	defer cancel()
	if err := wsjson.Write(sending, conn, ask); err != nil {
		return err
	}
	next := func() (signedPage, error) {
		reading, cancel := context.WithTimeout(ctx, tierPatience)
		defer cancel()
		_, sealed, err := conn.Read(reading)
		if err != nil {
			return signedPage{}, err
		}
		return c.open(sealed)
	}
	first, err := next()
	switch {
	case err != nil:
		return err
	case first.Nonce != ask.Nonce:
		return errOutOfOrder
	case first.After == c.seq && first.Seq == c.seq && !first.More && len(first.Keys) == 0:
		return nil // the console only shows that it is there
	}
	unsaved := c.file.record(first.After == wire.NoTierTable, func(w io.Writer) error {
		err = c.take(first, next, w)
		return err
	})
	if err != nil {
		return err
	}
	if unsaved != nil {
		unsaved = fmt.Errorf("the tier table is in force, but a restart would lose it: %w", unsaved)
	}
	c.setProblem(problemTiersDisk, unsaved)
	c.unsavedTrouble = ""
	if unsaved != nil {
		c.unsavedTrouble = wire.TierTableUnsaved
	}
	return nil
}

// signedPage is a page whose signature has been checked.
type signedPage struct {
	wire.TierPage
	sealed []byte
	key    ed25519.PublicKey
}

func (c *tierCopy) open(sealed []byte) (signedPage, error) {
	key := c.state().key
	page, err := wire.OpenTiers(sealed, c.cfg.App, key)
	return signedPage{page, sealed, key}, err
}

// take puts one answer in force, and copies it to saved. A whole table is built aside. Changes go
// in as they come: if they break off, the next answer repeats them.
func (c *tierCopy) take(first signedPage, next func() (signedPage, error), saved io.Writer) (err error) {
	table := c.table
	if first.After == wire.NoTierTable {
		table = engine.NewTierTable(min(first.Size, wire.MaxTierEntries))
	} else if table == nil || first.After != c.seq {
		return errOutOfOrder
	}
	page := first
	for part := 0; ; part++ {
		if page.Part != part || page.Nonce != first.Nonce {
			return errOutOfOrder
		}
		if err := setAll(table, page.Keys); err != nil {
			c.outworn = true
			return err
		}
		_, _ = fmt.Fprintf(saved, "%s\n", page.sealed) // tierFile.record reports a failure
		if !page.More {
			break
		}
		page, err = next()
		if err != nil {
			return err
		}
	}
	c.seq = page.Seq
	if table != c.table {
		c.table, c.signedBy, c.outworn = table, first.key, false
		c.cfg.Engine.SetTierTable(table)
	}
	return nil
}

func setAll(table *engine.TierTable, keysByTier map[string][]string) error {
	for tier, keys := range keysByTier {
		for _, key := range keys {
			if err := table.Set(key, tier); err != nil {
				return err
			}
		}
	}
	return nil
}

package agent

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/coder/websocket"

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
	rewrite  *tierRewrite // nil unless the file is being begun again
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
	defer c.stopRewrite()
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
	conn, err := c.dialTiers(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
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
	after := int64(wire.NoTierTable)
	if c.table != nil && !c.outworn && c.signedBy.Equal(c.state().key) {
		c.tendFile(ctx)
		after = c.seq
	}
	answer, err := c.askForTiers(ctx, conn, after)
	if err != nil {
		return err
	}
	first := answer.first
	whole := first.After == wire.NoTierTable
	switch {
	case whole:
		c.stopRewrite()
	case first.After == c.seq && first.Seq == c.seq && !first.More && len(first.Keys) == 0:
		return nil // the console only shows that it is there
	case c.rewrite != nil:
		return c.take(answer, io.Discard) // it is asked for again once the new file is there
	}
	unsaved := c.file.record(whole, func(w io.Writer) error {
		err = c.take(answer, w)
		return err
	})
	if err == nil {
		c.noteSaving(unsaved)
	}
	return err
}

func (c *tierCopy) noteSaving(err error) {
	c.unsavedTrouble = ""
	if err != nil {
		c.unsavedTrouble = wire.TierTableUnsaved
		err = fmt.Errorf("the tier table is in force, but a restart would lose it: %w", err)
	}
	c.setProblem(problemTiersDisk, err)
}

// take puts one answer in force, and copies it to saved. A whole table is built aside. Changes go
// in as they come: if they break off, the next answer repeats them.
func (c *tierCopy) take(answer tierAnswer, saved io.Writer) error {
	first, table := answer.first, c.table
	if first.After == wire.NoTierTable {
		table = engine.NewTierTable(min(first.Size, wire.MaxTierEntries))
	} else if table == nil || first.After != c.seq {
		return errOutOfOrder
	}
	err := answer.copyTo(saved, func(keys map[string][]string) error { return setAll(table, keys) })
	if err != nil {
		c.outworn = errors.Is(err, engine.ErrTooManyTiers) || c.outworn
		return err
	}
	c.seq = first.Seq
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

package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Polling, unlike a watch, follows editors that rename, swapped symbolic links
// as in a ConfigMap, and network mounts.
const filePoll = 100 * time.Millisecond

// readRuleFile also returns the identities that the file notes for app's renamed limits.
func readRuleFile(path, app string) (*rules.Set, rules.Identities, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, rules.MaxFileSize+1)) // enough for Parse to refuse
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, nil, err
	}
	// A shell's > empties the file long before the command has written it.
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil, fmt.Errorf("%s is empty; for no rules, write {}", path)
	}
	set, err := rules.Parse(text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	identities, err := rules.NotedIdentities(text, app, set)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return set, identities, nil
}

func (a *Agent) loadFile() error {
	set, identities, err := readRuleFile(a.cfg.RuleFile, a.cfg.App)
	if err != nil {
		return err
	}
	a.cfg.Engine.SetIdentities(identities)
	if err := a.cfg.Enforce(set); err != nil {
		return fmt.Errorf("%s: %w", a.cfg.RuleFile, err)
	}
	a.setLive(&release{rules: set, source: fromFile})
	return nil
}

// watchFile loads the file again once it differs from loaded and has been still
// for one poll, as the first half of a rule file is often a valid one. A file
// that could not be read, as when no more can be opened, is tried at each poll.
func (a *Agent) watchFile(ctx context.Context, loaded os.FileInfo) {
	previous, unread := loaded, false
	for sleep(ctx, filePoll) {
		info, _ := os.Stat(a.cfg.RuleFile) // if it is gone, loadFile says so
		still := unchanged(info, previous)
		due := unread || !unchanged(info, loaded)
		if still && due {
			err := a.loadFile()
			loaded = info
			unread = errors.As(err, new(*os.PathError))
			if err != nil {
				a.setProblem(fromFile, fmt.Errorf("kept the last good rules: %w", err))
			}
		}
		previous = info
	}
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

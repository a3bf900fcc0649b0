package agent

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// The files of an instance's folder.
const (
	lockFile      = "lock"
	identityFile  = "identity.json"
	keyFile       = "signing-key.pub"
	spentFile     = "spent.gob.gz"
	snapshotFile  = "snapshot.json"
	unsentFile    = "unsent-counts.json"
	spendingFile  = "spending.lock"
	successorFile = "successor"
)

const (
	// planeHashBytes of a hash name a default folder: short to read, and ample for the control planes that one host meets.
	planeHashBytes = 6
	// suffixLength gives 40 random bits, to tell apart the instances of one host.
	suffixLength = 8
)

// folder is where one instance keeps its identity, key, snapshot and counts. The lock
// ends with the process, however that ends, and the next run takes over.
type folder struct {
	stem string // the path without its number
	path string
	lock *flock.Flock
	// spending is locked by a server that drains, until it has saved its last counts.
	spending *flock.Flock
}

type identity struct {
	Suffix  string `json:"suffix"`
	Address string `json:"address"`
}

// defaultDataDir is apart for each control plane, so that an instance of
// production never starts on the rules that staging left on the same host.
// With no control plane, it is apart for each rule file.
func defaultDataDir(console, trust, ruleFile string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no data folder is given, and there is no default: %w", err)
	}
	root := filepath.Join(cache, "sluice", "data")
	switch {
	case console != "":
		return planeDir(root, console), nil
	case ruleFile != "":
		path, err := filepath.Abs(ruleFile)
		return planeDir(root, path), err
	}
	return planeOfTrust(root, trust), nil
}

func planeDir(root, plane string) string {
	sum := sha256.Sum256([]byte(plane))
	return filepath.Join(root, fmt.Sprintf("%x", sum[:planeHashBytes]))
}

// claimFolder locks one of app's numbered folders under dataDir: the one last
// used at this address if that is free, or else the first that is. The lock
// passes to the caller, and Agent.leaveFolder releases it.
func claimFolder(dataDir, app, address string) (*folder, error) {
	stem := filepath.Join(dataDir, "instances", url.PathEscape(app)+".")
	for _, f := range existingFolders(stem) {
		if f.identity().Address != address {
			continue
		}
		won, _ := f.lock.TryLock() // a failure shows again below
		if won {
			return f, nil
		}
	}
	for n := 1; ; n++ {
		f := nthFolder(stem, n)
		if err := os.MkdirAll(f.path, 0o700); err != nil {
			return nil, err
		}
		won, err := f.lock.TryLock()
		if err != nil {
			return nil, err
		}
		if won {
			return f, nil
		}
	}
}

func nthFolder(stem string, n int) *folder {
	path := stem + strconv.Itoa(n)
	return &folder{stem, path, flock.New(filepath.Join(path, lockFile)), flock.New(filepath.Join(path, spendingFile))}
}

func existingFolders(stem string) (found []*folder) {
	for {
		f := nthFolder(stem, len(found)+1)
		if _, err := os.Stat(f.path); err != nil {
			return found
		}
		found = append(found, f)
	}
}

// key is nil if the folder has none, or a damaged one.
func (f *folder) key() ed25519.PublicKey {
	text, _ := f.read(keyFile)
	key, _ := wire.ParseKey(string(text))
	return key
}

// identity is zero in a new folder, and in one whose file is damaged.
func (f *folder) identity() identity {
	text, err := f.read(identityFile)
	if err != nil {
		return identity{}
	}
	var id identity
	if err := json.Unmarshal(text, &id); err != nil {
		return identity{}
	}
	return id
}

// suffix returns what tells this instance from others on its host. It is
// usable, for this run, even if the error says that it could not be kept.
func (f *folder) suffix(address string) (string, error) {
	old := f.identity()
	id := identity{Suffix: old.Suffix, Address: address}
	if id.Suffix == "" {
		id.Suffix = randomSuffix()
	}
	if id == old {
		return id.Suffix, nil
	}
	text, err := json.Marshal(id)
	return id.Suffix, errors.Join(err, f.write(identityFile, text))
}

func randomSuffix() string { return strings.ToLower(rand.Text()[:suffixLength]) }

func (f *folder) read(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(f.path, name))
}

// write replaces a file so that a crash leaves the old content or the new.
func (f *folder) write(name string, content []byte) error {
	return f.writeWith(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// writeWith is write for content that is too large to hold.
func (f *folder) writeWith(name string, fill func(io.Writer) error) error {
	path := filepath.Join(f.path, name)
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = fill(draft)
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // it only takes up room
		return err
	}
	return syncDir(f.path)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

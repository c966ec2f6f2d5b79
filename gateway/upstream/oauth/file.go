package oauth

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"mcpgw/api"
	"mcpgw/config/state"
)

const formatVersion = 1

// record is what is stored about one account.
type record struct {
	Version int `json:"version"`

	// Only a login changes these, so a server that names another issuer later
	// cannot have a refresh token or a secret sent there.
	Issuer        string   `json:"issuer,omitzero"`
	TokenEndpoint string   `json:"tokenEndpoint,omitzero"`
	Resource      string   `json:"resource,omitzero"`
	Scopes        []string `json:"scopes,omitempty"`
	ClientID      string   `json:"clientId,omitzero"`
	ClientSecret  string   `json:"clientSecret,omitzero"` // from registration; the config's is never copied
	AuthMethod    string   `json:"authMethod,omitzero"`
	ByUser        bool     `json:"byUser,omitzero"` // a user logged in, even if the entry implies client credentials

	AccessToken  string    `json:"accessToken,omitzero"`
	RefreshToken string    `json:"refreshToken,omitzero"`
	RenewAt      time.Time `json:"renewAt,omitzero"`

	// These come from the challenges of refused calls, and are for the next login.
	MetadataURL string   `json:"metadataUrl,omitzero"`
	Wanted      []string `json:"wanted,omitempty"`
}

func (r *record) needsRenewal() bool {
	return r.AccessToken == "" || !r.RenewAt.IsZero() && !time.Now().Before(r.RenewAt)
}

// setToken stores a new token. A lifetime of 0 means that it is unknown.
func (r *record) setToken(access, refresh string, lifetime time.Duration) {
	r.AccessToken, r.RenewAt = access, time.Time{}
	if refresh != "" {
		r.RefreshToken = refresh
	}
	if lifetime > 0 {
		r.RenewAt = time.Now().Add(lifetime - min(lifetime/10, time.Minute))
	}
}

func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// file stores one record, which all sessions and processes with this state
// folder share.
type file struct {
	path string
	last atomic.Pointer[snapshot]
}

type snapshot struct {
	record
	info fs.FileInfo
}

// cached returns the record as it is on disk, for the price of a stat. A file
// that cannot be read counts as no login.
func (f *file) cached() record {
	info, err := os.Stat(f.path)
	if err != nil {
		return record{}
	}
	if s := f.last.Load(); s != nil && os.SameFile(s.info, info) && s.info.ModTime().Equal(info.ModTime()) && s.info.Size() == info.Size() {
		return s.record
	}
	r, err := f.read()
	if err == nil {
		f.last.Store(&snapshot{r, info})
	}
	return r
}

// read returns an empty record for a file that is missing, damaged or in
// another format, which the next login replaces.
func (f *file) read() (record, error) {
	data, err := os.ReadFile(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, storeError(err)
	}
	var r record
	if json.Unmarshal(data, &r) != nil || r.Version != formatVersion {
		return record{}, nil
	}
	return r, nil
}

// write replaces the file. The caller holds the lock of update.
func (f *file) write(r record) error {
	r.Version = formatVersion
	defer f.last.Store(nil)
	return storeError(state.WriteFile(f.path, api.Marshal(r)))
}

// update changes the record under a lock that holds across processes.
func (f *file) update(ctx context.Context, change func(*record) error) error {
	if err := os.MkdirAll(filepath.Dir(f.path), state.PrivateFolder); err != nil {
		return storeError(err)
	}
	lock := flock.New(f.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return storeError(err)
	}
	defer lock.Close()

	r, err := f.read()
	if err != nil {
		return err
	}
	before := api.Marshal(r)
	if err := change(&r); err != nil || slices.Equal(before, api.Marshal(r)) {
		return err
	}
	return f.write(r)
}

func storeError(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.StoreUnavailable, "Cannot keep the login: %v", err)
}

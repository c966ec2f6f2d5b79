package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
)

// Every later release must read these folders. Never write one anew once its format is released.
func TestEachFormatIsRead(t *testing.T) {
	for _, format := range []string{"format1", "format2"} {
		t.Run(format, func(tt *testing.T) {
			t := fromFixture(tt, format)
			t.holdsTheFixture(t.open(roomy))
			t.isMigrated()
			t.holdsTheFixture(t.open(roomy))
		})
	}
}

func fromFixture(tt *testing.T, format string) site {
	t := onDisk(tt)
	t.ok(os.CopyFS(t.dir, os.DirFS(filepath.Join("testdata", format))))
	return t
}

func (t site) holdsTheFixture(s Store) {
	started, expires := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)

	want := &Call{
		Ref: Ref{"owner", "finished"}, Kind: "exec", Fingerprint: "print", Server: "fs", Tool: "read", Holder: "GONE",
		State: api.CallFailed, Progress: &api.Progress{Progress: 1, Total: 2}, Error: api.Errorf(api.ToolExecutionFailed, "No such file").AfterSending(),
		JQ: ".content", MaxTokens: 1000, Started: started, Ended: started.Add(time.Second), Expires: expires,
	}
	if got := t.prior(s, "finished"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	t.holds(s, want, "result", `{"content":[],"isError":true}`)
	if got := t.prior(s, "crashed"); !outcomeUnknown(got) {
		t.Errorf("got %+v", got)
	}
	t.lists(s, "owner", 10, "crashed", "finished")
	link, err := s.Link(t.Context(), "token")
	if !reflect.DeepEqual(link, &Link{"ci", "digest", []string{}, []string{"write_*"}, "browser", expires, ""}) {
		t.Errorf("got %+v, %v", link, err)
	}
}

// isMigrated checks that no file of format 1 is left, and that none can be added.
func (t site) isMigrated() {
	t.Helper()
	for _, name := range []string{"calls", "links"} {
		if info, err := os.Stat(filepath.Join(t.dir, name)); err != nil || info.IsDir() {
			t.Errorf("%s is not a file: %v", name, err)
		}
	}
	entries, err := os.ReadDir(t.dir)
	t.ok(err)
	for _, e := range entries {
		if name := e.Name(); !strings.HasPrefix(name, databaseFile) && !slices.Contains([]string{"calls", "links", "lock", "holders"}, name) {
			t.Errorf("%s is left", name)
		}
	}
}

// file writes a file as a gateway of format 1 would.
func (t site) file(name string, data []byte) {
	path := filepath.Join(t.dir, name)
	t.ok(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
}

const olderHolder = "OLDER"

// olderCall writes a call of the older gateway, with its result unless that is empty.
func (t site) olderCall(id string, state api.CallState, result string) *Call {
	call := running(id)
	call.Holder, call.State = olderHolder, state
	t.file("calls/"+call.name(), api.Marshal(record[Call]{1, 1, call}))
	if result != "" {
		t.file("blobs/"+resultFile(call.name()), []byte(result))
	}
	return call
}

// startOlderGateway takes a holder's lock as format 1 does, until it is closed.
func (t site) startOlderGateway() *flock.Flock {
	home := filepath.Join(t.dir, "holders", digest(olderHolder))
	t.ok(os.MkdirAll(filepath.Join(home, "signals"), 0o700))
	presence := flock.New(filepath.Join(home, "alive"))
	t.ok(presence.Lock())
	t.Cleanup(func() { presence.Close() })
	return presence
}

func TestANewFolderKeepsOlderGatewaysOut(tt *testing.T) {
	t := onDisk(tt)
	t.claim(t.open(roomy), running("x"))
	t.isMigrated()
}

func TestMigrationKeepsEveryBlobInItsOrderAndDamagedIds(tt *testing.T) {
	t := onDisk(tt)
	var calls []*Call
	for i := range 5 {
		calls = append(calls, t.olderCall(fmt.Sprint(i), api.CallSucceeded, "data"))
		written := time.Now().Add(time.Duration(i-10) * time.Minute)
		t.ok(os.Chtimes(filepath.Join(t.dir, "blobs", resultFile(calls[i].name())), written, written))
	}
	t.file("blobs/"+calls[0].name()+"."+shortDigest("pages"), []byte("page"))
	t.file("blobs/"+resultFile(running("of no call").name()), []byte("left"))
	t.file("calls/"+running("damaged").name(), nil)
	t.file("calls/.DS_Store", []byte("not a call"))

	s := t.open(Limits{MaxBytes: 16, MaxCalls: 7})
	t.holds(s, calls[0], "result", "data")
	t.holds(s, calls[0], "pages", "page")
	_, err := s.Claim(t.Context(), running("damaged"))
	t.fails(err, api.StoreUnavailable, "damaged")
	t.write(s, t.claim(s, running("new")), "result", "data")
	for i, want := range []string{"", "", "data", "data", "data"} {
		t.holds(s, calls[i], "result", want)
	}
	t.holds(s, calls[0], "pages", "")
}

func TestAnOlderGatewayFinishesItsCallsAfterTheMigration(tt *testing.T) {
	t := fromFixture(tt, "format1")
	older := t.startOlderGateway()
	for _, id := range []string{"polled", "unpolled", "unsent", "lost"} {
		t.olderCall(id, api.CallRunning, "")
	}
	t.olderCall("paged", api.CallSucceeded, "")
	s := t.open(roomy)
	t.is(s, "polled", api.CallRunning)

	// This is what makes the older gateway's claims fail.
	ledger, err := os.ReadFile(filepath.Join(t.dir, "ledger"))
	t.ok(err)
	var name, part string
	_, err = fmt.Sscanf(string(ledger), "call %s 0 0\nblob %s %s", &name, &name, &part)
	if t.ok(err); os.Remove(filepath.Join(t.dir, "blobs", name+"."+part)) == nil {
		t.Fatal("the expired blob can be deleted")
	}

	t.ok(s.Send(t.Context(), olderHolder, Signal{Action: "abort"}))
	if signals, _ := os.ReadDir(filepath.Join(t.dir, "holders", digest(olderHolder), "signals")); len(signals) != 1 {
		t.Errorf("the older gateway has %d signals", len(signals))
	}
	polled := t.olderCall("polled", api.CallSucceeded, "first")
	t.is(s, "polled", api.CallSucceeded)
	t.holds(s, polled, "result", "first")
	t.ok(os.Remove(filepath.Join(t.dir, "calls", running("unsent").name())))
	t.claim(s, running("unsent"))

	unpolled, paged := t.olderCall("unpolled", api.CallSucceeded, "second"), t.olderCall("paged", api.CallSucceeded, "third")
	t.ok(older.Close())
	testenv.Eventually(t, "the files are deleted", func() bool {
		left, _ := filepath.Glob(filepath.Join(t.dir, "*s.old-*"))
		return !isDir(filepath.Join(t.dir, "blobs")) && len(left) == 0
	})
	t.isMigrated()
	t.holds(s, unpolled, "result", "second")
	t.holds(s, paged, "result", "third")
	t.is(s, "unsent", api.CallRunning)
	if got := t.prior(s, "lost"); !outcomeUnknown(got) {
		t.Errorf("got %+v", got)
	}
}

func TestALinkRevokedDuringAnUpgradeStaysRevoked(tt *testing.T) {
	t := fromFixture(tt, "format1")
	older := t.startOlderGateway()
	t.ok(t.open(roomy).DeleteLink(t.Context(), "token"))
	if _, err := os.Stat(filepath.Join(t.dir, "links", digest("token"))); err == nil {
		t.Error("the older gateway still finds the link")
	}
	_, err := t.open(roomy).Link(t.Context(), "token")
	t.notFound(err)
	t.ok(older.Close())
	_, err = t.open(roomy).Link(t.Context(), "token")
	t.notFound(err)
	t.isMigrated()
}

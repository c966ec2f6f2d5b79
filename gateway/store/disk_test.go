package store

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"mcpgw/api"
)

func TestTheFolderAppearsAtTheFirstWriteAndIsPrivate(tt *testing.T) {
	t := onDisk(tt)
	s := t.open(roomy)
	t.lists(s, "owner", 10)
	_, err := s.Link(t.Context(), "token")
	t.notFound(err)
	if _, err := os.Stat(t.dir); err == nil {
		t.Fatal("reading made the folder")
	}
	call := t.claim(s, running("x"))
	t.write(s, call, "result", "private")
	t.ok(s.PutLink(t.Context(), "token", &Link{Expires: call.Expires}))
	t.ok(s.Send(t.Context(), call.Holder, Signal{}))
	t.ok(filepath.Walk(t.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestAFolderThatCannotBeMadeFailsUntilItCan(tt *testing.T) {
	t := onDisk(tt)
	s := t.open(roomy)
	t.ok(os.WriteFile(t.dir, nil, 0o600))
	_, err := s.Claim(t.Context(), running("x"))
	t.fails(err, api.StoreUnavailable, t.dir)
	t.ok(os.Remove(t.dir))
	t.claim(s, running("x"))
}

func TestAFolderThatWasDeletedIsMadeAgain(tt *testing.T) {
	t := onDisk(tt)
	s := t.open(Limits{MaxCalls: 1})
	t.claim(s, running("x"))
	if err := os.RemoveAll(t.dir); err != nil {
		t.Skip("this system does not delete open files:", err)
	}
	t.claim(s, running("y"))
	if state := t.prior(t.open(roomy), "y").State; state != api.CallRunning {
		t.Fatalf("its call is %s", state)
	}
}

func TestADamagedLedgerIsRebuilt(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":    func([]byte) []byte { return nil },
		"torn":       func(b []byte) []byte { return append(b, "call 01"...) },
		"overridden": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("call"), []byte("\x00\x00\x00\x00")) },
	} {
		t.Run(name, func(tt *testing.T) {
			t, limits := onDisk(tt), Limits{MaxBytes: 5, MaxCalls: 3}
			a, b := t.open(limits), t.open(limits)
			x := t.claim(a, running("x"))
			t.write(a, x, "result", "xxx")
			t.ok(os.WriteFile(filepath.Join(t.dir, "calls", t.claim(a, running("damaged")).name()), nil, 0o600))
			ledger, err := os.ReadFile(filepath.Join(t.dir, "ledger"))
			t.ok(err)
			t.ok(os.WriteFile(filepath.Join(t.dir, "ledger"), damage(ledger), 0o600))

			y := t.claim(b, running("y"))
			t.holds(b, x, "result", "xxx")
			t.write(b, y, "result", "yyy")
			t.holds(b, x, "result", "")
			t.lists(a, "owner", 10, "y", "x")
			_, err = a.Claim(t.Context(), running("z"))
			t.fails(err, api.RequestTooLarge, "maxCallIds")
		})
	}
}

func TestTheLedgerShedsStaleLines(tt *testing.T) {
	t := onDisk(tt)
	a, b := t.open(roomy), t.open(roomy)
	x, d := t.claim(a, running("x")), b.(*keeper).backend.(*disk)
	for range 2 * slack {
		t.ok(d.change(t.Context(), func() error { return d.ledger.add(dropLine(x.name(), shortDigest("part"))) }))
	}
	t.claim(b, running("y"))
	if ledger, _ := os.ReadFile(filepath.Join(t.dir, "ledger")); bytes.Count(ledger, []byte("\n")) > slack+10 {
		t.Fatalf("the ledger has grown to %d bytes", len(ledger))
	}
	t.lists(a, "owner", 10, "y", "x")
}

func TestExpiredLinksAreRemoved(tt *testing.T) {
	t := onDisk(tt)
	t.ok(t.open(roomy).PutLink(t.Context(), "token", &Link{Key: "bygone", Expires: time.Now().Add(-time.Second)}))
	t.claim(t.open(roomy), running("x"))
	if all := t.contents(); strings.Contains(all, "bygone") {
		t.Fatalf("the store holds:\n%s", all)
	}
}

// Every later release must read this folder. Never write it anew.
func TestFormat1IsRead(tt *testing.T) {
	t := onDisk(tt)
	t.ok(os.CopyFS(t.dir, os.DirFS("testdata/format1")))
	s := t.open(roomy)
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
	if !reflect.DeepEqual(link, &Link{"ci", "digest", []string{}, []string{"write_*"}, "browser", expires}) {
		t.Errorf("got %+v, %v", link, err)
	}
}

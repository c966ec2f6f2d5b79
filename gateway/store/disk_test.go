package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/testenv"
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

func TestChunksMayHaveAnySize(tt *testing.T) {
	t := onDisk(tt)
	s, text := t.open(roomy), strings.Repeat("0123456789", chunkSize)
	call := t.claim(s, running("x"))
	t.write(s, call, "result", text)
	t.ok(diskOf(s).exec(`DELETE FROM chunks WHERE start > 0`))
	t.ok(diskOf(s).exec(`UPDATE chunks SET data = ?`, []byte(text)))
	const offset = 3*chunkSize + 1
	got, _, err := s.Read(t.Context(), call.Ref, "result", offset, 10)
	if t.ok(err); string(got) != text[offset:offset+10] {
		t.Errorf("got %q", got)
	}
}

func TestAFolderMayHaveAnyName(tt *testing.T) {
	t := onDisk(tt)
	t.dir += " é#%41&mode=ro"
	t.claim(t.open(roomy), running("x"))
	t.prior(t.open(roomy), "x")
}

func TestADatabaseThatCannotBeReadIsLeftAsItIs(tt *testing.T) {
	t := onDisk(tt)
	s, path := t.open(roomy), filepath.Join(t.dir, databaseFile)
	t.ok(diskOf(s).exec(`PRAGMA user_version = 3`))
	t.ok(s.Close())
	_, err := t.open(roomy).Claim(t.Context(), running("x"))
	t.fails(err, api.StoreUnavailable, "a newer mcpgw")

	damaged := strings.Repeat("damaged ", 1000)
	t.ok(os.WriteFile(path, []byte(damaged), 0o600))
	_, err = t.open(roomy).Claim(t.Context(), running("x"))
	t.fails(err, api.StoreUnavailable, t.dir)
	if data, _ := os.ReadFile(path); string(data) != damaged {
		t.Fatal("the file was changed")
	}
}

func TestAFullDiskRefusesChangesAndAnswersRepeats(tt *testing.T) {
	t := onDisk(tt)
	s := t.open(roomy)
	call := t.claim(s, running("x"))
	t.write(s, call, "result", "kept")
	t.ok(diskOf(s).exec(`PRAGMA max_page_count = 1`)) // which means its present size
	call.State = api.CallSucceeded
	t.fails(s.Finish(t.Context(), call, "result", make([]byte, 1<<20)), api.StoreUnavailable, "full")
	t.is(s, "x", api.CallRunning)
	t.holds(s, call, "result", "kept")

	t.ok(diskOf(s).exec(`PRAGMA max_page_count = 100000`))
	t.ok(s.Finish(t.Context(), call, "result", make([]byte, 1<<20)))
}

func TestSpaceIsReusedAndGivenBack(tt *testing.T) {
	const blobSize = 1 << 20
	t := onDisk(tt)
	size := func() int64 {
		info, err := os.Stat(filepath.Join(t.dir, databaseFile))
		t.ok(err)
		return info.Size()
	}
	s := t.open(Limits{MaxBytes: 2 * blobSize, MaxCalls: 1})
	call := t.claim(s, running("x"))
	for i := range 10 {
		t.write(s, call, fmt.Sprint(CachePrefix, i), strings.Repeat("private!", blobSize/8))
	}
	if size() > 3*blobSize {
		t.Errorf("two blobs take %d bytes", size())
	}
	t.ok(s.Release(t.Context(), call.Ref))
	t.ok(s.Close())
	if data, _ := os.ReadFile(filepath.Join(t.dir, databaseFile)); size() > blobSize/8 || bytes.Contains(data, []byte("private!")) {
		t.Errorf("an empty store takes %d bytes, or still holds a result", size())
	}
}

func TestChangesThatQueueShareACommitButNotARefusal(tt *testing.T) {
	t := onDisk(tt)
	s := t.open(Limits{MaxCalls: 5})
	db, err := diskOf(s).database()
	t.ok(err)
	db.writerMu.Lock()
	var claims sync.WaitGroup
	var refused atomic.Int32
	for i := range 8 {
		claims.Go(func() {
			if _, err := s.Claim(t.Context(), running(fmt.Sprint(i))); api.Is(err, api.RequestTooLarge) {
				refused.Add(1)
			}
		})
	}
	testenv.Eventually(t, "the claims are queued", func() bool {
		db.queueMu.Lock()
		defer db.queueMu.Unlock()
		return len(db.queue) == 8
	})
	db.writerMu.Unlock()
	claims.Wait()
	if calls, err := s.Calls(t.Context(), "owner", 10); len(calls) != 5 || refused.Load() != 3 {
		t.Fatalf("%d claims were stored and %d refused, %v", len(calls), refused.Load(), err)
	}
}

func TestTheTotalsMatchTheTables(tt *testing.T) {
	t := onDisk(tt)
	s, dice := t.open(Limits{MaxBytes: 100, MaxCalls: 4}), rand.New(rand.NewPCG(1, 2))
	db, err := diskOf(s).database()
	t.ok(err)
	for step := range 200 {
		var changes sync.WaitGroup
		db.writerMu.Lock() // so that they tend to share a commit
		for range 1 + dice.IntN(5) {
			id, kind := dice.IntN(6), dice.IntN(6)
			part, data := []string{ResultPart, CachePrefix, "view"}[dice.IntN(3)], make([]byte, dice.IntN(60))
			call := running(fmt.Sprint(id))
			call.Share = fmt.Sprint(id % 2)
			changes.Go(func() {
				switch kind { // many of these are refused, which must not count either
				case 0, 1:
					_, _ = s.Claim(t.Context(), call)
				case 2, 3:
					_ = s.Write(t.Context(), call, part, data)
				case 4:
					_ = s.Release(t.Context(), call.Ref)
				case 5:
					call.Expires = time.Now().Add(-time.Second)
					_ = s.Update(t.Context(), call)
				}
			})
		}
		runtime.Gosched()
		db.writerMu.Unlock()
		changes.Wait()
		var right bool
		err := diskOf(s).query(`SELECT coalesce(min(calls <= 4 AND bytes <= 100
			AND calls = (SELECT count(*) FROM calls WHERE s.name IN ('all', share))
			AND bytes = (SELECT total(length(whole)) FROM blobs WHERE s.name IN ('all', share))), 1) FROM shares AS s`).scan(&right)
		if !right && !errors.Is(err, ErrNotFound) {
			t.Fatalf("the totals are wrong after step %d: %v", step, err)
		}
	}
}

func TestExpiredLinksAreRemoved(tt *testing.T) {
	t := onDisk(tt)
	t.ok(t.open(roomy).PutLink(t.Context(), "token", &Link{Key: "bygone", Expires: time.Now().Add(-time.Second)}))
	t.claim(t.open(roomy), running("x"))
	if all := t.contents(); strings.Contains(all, "bygone") {
		t.Fatalf("the store holds:\n%s", all)
	}
}

// BenchmarkStoredCall claims an id and finishes its call, durably, from 32 callers.
func BenchmarkStoredCall(b *testing.B) {
	s, _ := Open("disk", b.TempDir(), func() Limits { return Limits{MaxBytes: 1 << 30, MaxCalls: b.N} })
	defer s.Close()
	var next atomic.Int64
	result := make([]byte, 200)
	b.SetParallelism(max(1, 32/runtime.GOMAXPROCS(0)))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			call := running(fmt.Sprint(next.Add(1)))
			_, err := s.Claim(b.Context(), call)
			call.State = api.CallSucceeded
			if err = errors.Join(err, s.Finish(b.Context(), call, "result", result)); err != nil {
				b.Error(err)
			}
		}
	})
}

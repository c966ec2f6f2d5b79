package budget

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"mcpgw/api"
)

func newMemory(dir string, limit int64) *Memory {
	m := &Memory{Dir: dir, Refusals: new(Refusals)}
	m.SetLimit(Limit{Max: limit, Shared: true})
	return m
}

func TestAccountsStayWithinTheLimitAndLoseNothing(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		m := newMemory(dir, 8*Small)
		sizes := rapid.SliceOfN(rapid.IntRange(0, 5*Small), 1, 5)
		var turns atomic.Int32
		var all sync.WaitGroup
		for i, sizes := range rapid.SliceOfN(sizes, 1, 8).Draw(t, "sizes") {
			all.Go(func() {
				a := m.NewAccount(string(rune('a' + i%3)))
				defer a.Close()
				_ = a.Admit(int64(sizes[0]), 2) // it goes on either way
				var want []byte
				var pieces []Piece
				for j, size := range sizes {
					data := bytes.Repeat([]byte{byte(i*8 + j)}, size)
					if a.Use(int64(size)); a.OverLimit() {
						if turns.Add(1) > 1 {
							t.Errorf("two accounts are over the limit")
						}
						runtime.Gosched()
						turns.Add(-1)
					}
					want, pieces = append(want, data...), append(pieces, a.Keep(data))
					if a.EndUse(); m.Used() > m.Limit().Max {
						t.Errorf("%d bytes are counted", m.Used())
					}
				}
				if got, err := a.Load(pieces...); err != nil || !bytes.Equal(got, want) {
					t.Errorf("got %d bytes of %d: %v", len(got), len(want), err)
				}
			})
		}
		all.Wait()
		if left, _ := os.ReadDir(dir); m.Used() != 0 || m.Spilled() != 0 || len(left) != 0 {
			t.Fatalf("%d bytes are counted, %d spilled, and %d files left", m.Used(), m.Spilled(), len(left))
		}
	})
}

func TestBytesThatCannotBeSpilledStayInMemory(t *testing.T) {
	m := newMemory(filepath.Join(t.TempDir(), "missing"), Small)
	a, want := m.NewAccount(""), strings.Repeat("x", 3*Small)
	var got strings.Builder
	if _, err := a.Keep([]byte(want)).WriteTo(&got); err != nil || got.String() != want || m.Used() != 3*Small {
		t.Errorf("got %d bytes, with %d counted: %v", got.Len(), m.Used(), err)
	}
	if a.Close(); m.Used() != 0 {
		t.Errorf("%d bytes are still counted", m.Used())
	}
}

func TestAJoinedAccountOutlivesItsOwner(t *testing.T) {
	m := newMemory(t.TempDir(), Small)
	job, reader := m.NewAccount(""), m.NewAccount("")
	piece := job.Keep(make([]byte, 2*Small))
	reader.Join(job)
	job.Close()
	if data, err := reader.Load(piece); err != nil || len(data) != 2*Small {
		t.Errorf("got %d bytes: %v", len(data), err)
	}
	if reader.Close(); m.Spilled() != 0 || m.NewAccount("").Join(job) {
		t.Error("the account is still open")
	}
}

func TestOnlyTheHolderWithABacklogIsRefused(t *testing.T) {
	m := newMemory(t.TempDir(), Small)
	m.NewAccount("a").countSpilled(maxSpilled + 1)
	if a, b := m.NewAccount("a").CheckBacklog(), m.NewAccount("b").CheckBacklog(); !api.Is(a, api.ServerBusy) || b != nil {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestASmallCallAllocatesNothing(t *testing.T) {
	m := newMemory("", 1<<20)
	var a Account
	if n := testing.AllocsPerRun(100, func() {
		a.Open(m, "a")
		_ = a.Admit(100, 2)
		a.Use(1000)
		a.EndUse()
		a.Close()
	}); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func TestHoldersInAQueueTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var order []string
		done := make(chan struct{})
		for holder := range strings.SplitSeq("aaaabbcd", "") {
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				defer cancel()
				if leave, err := q.Enter(ctx, Limit{Max: 1}, holder); err == nil {
					order = append(order, holder)
					<-done
					leave()
				}
			}()
			if synctest.Wait(); holder == "d" {
				cancel()
				synctest.Wait()
			}
		}
		close(done)
		synctest.Wait()
		if got := strings.Join(order, ""); got != "abcabaa" || len(q.lines) != 0 {
			t.Errorf("the order was %s, and %d lines are left", got, len(q.lines))
		}
	})
}

func TestAQueueKeepsToItsLatestLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		first, _ := q.Enter(t.Context(), Limit{Max: 2}, "a")
		second, _ := q.Enter(t.Context(), Limit{Max: 2}, "a")
		go func() { _, _ = q.Enter(t.Context(), Limit{Max: 1}, "b") }()
		synctest.Wait()
		if first(); q.slots.Held("b") != 0 {
			t.Error("two have a slot under a limit of one")
		}
		if second(); q.slots.Held("b") != 1 {
			t.Error("the free slot was not given out")
		}
	})
}

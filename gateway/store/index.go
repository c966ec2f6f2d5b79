package store

import (
	"cmp"
	"container/heap"
	"container/list"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// An index knows the calls and blobs of a folder without looking at them. It
// changes only by lines, which the ledger shares between processes:
//
//	call CALL STARTED EXPIRES   in Unix microseconds and milliseconds
//	blob CALL PART SIZE
//	drop CALL PART
//	drop CALL
type index struct {
	calls     map[string]*indexedCall
	deadlines deadlines
	blobs     list.List // of indexedBlob, oldest first
	bytes     int64
}

type indexedCall struct {
	name             string
	started, expires int64
	blobs            []*list.Element
	position         int // in deadlines
}

type indexedBlob struct {
	call *indexedCall
	part string
	size int64
}

func callLine(name string, started, expires int64) string {
	return fmt.Sprintf("call %s %d %d\n", name, started, expires)
}

func blobLine(name, part string, size int64) string {
	return fmt.Sprintf("blob %s %s %d\n", name, part, size)
}

func dropLine(names ...string) string { return "drop " + strings.Join(names, " ") + "\n" }

// apply reports false for a line that makes no sense.
func (x *index) apply(line string) bool {
	f := strings.Fields(line)
	if len(f) < 2 || !isDigest(f[1], shortLen+digestLen) {
		return false
	}
	call := x.calls[f[1]]
	switch {
	case f[0] == "call" && len(f) == 4:
		started, err1 := strconv.ParseInt(f[2], 10, 64)
		expires, err2 := strconv.ParseInt(f[3], 10, 64)
		if call == nil {
			call = &indexedCall{name: strings.Clone(f[1]), expires: expires}
			x.calls[call.name] = call
			heap.Push(&x.deadlines, call)
		}
		call.started, call.expires = started, expires
		heap.Fix(&x.deadlines, call.position)
		return err1 == nil && err2 == nil
	case call == nil:
		return false
	case f[0] == "blob" && len(f) == 4 && isDigest(f[2], shortLen):
		size, err := strconv.ParseInt(f[3], 10, 64)
		x.forget(call, f[2])
		call.blobs = append(call.blobs, x.blobs.PushBack(indexedBlob{call, strings.Clone(f[2]), size}))
		x.bytes += size
		return err == nil
	case f[0] == "drop" && len(f) == 3:
		x.forget(call, f[2])
		return true
	case f[0] == "drop" && len(f) == 2:
		for _, e := range call.blobs {
			x.bytes -= x.blobs.Remove(e).(indexedBlob).size
		}
		heap.Remove(&x.deadlines, call.position)
		delete(x.calls, call.name)
		return true
	}
	return false
}

func isDigest(name string, length int) bool {
	return len(name) == length && strings.Trim(name, "0123456789abcdef") == ""
}

// find returns the place of a part in c.blobs, or -1.
func (c *indexedCall) find(part string) int {
	return slices.IndexFunc(c.blobs, func(e *list.Element) bool { return e.Value.(indexedBlob).part == part })
}

func (x *index) forget(call *indexedCall, part string) {
	if i := call.find(part); i >= 0 {
		x.bytes -= x.blobs.Remove(call.blobs[i]).(indexedBlob).size
		call.blobs = slices.Delete(call.blobs, i, i+1)
	}
}

// appendLines appends the fewest lines that give this index.
func (x *index) appendLines(buf []byte) []byte {
	for _, call := range x.deadlines {
		buf = append(buf, callLine(call.name, call.started, call.expires)...)
	}
	for e := x.blobs.Front(); e != nil; e = e.Next() {
		blob := e.Value.(indexedBlob)
		buf = append(buf, blobLine(blob.call.name, blob.part, blob.size)...)
	}
	return buf
}

// overdue returns a call that expired before now, or nil.
func (x *index) overdue(now int64) *indexedCall {
	if len(x.deadlines) == 0 || x.deadlines[0].expires >= now {
		return nil
	}
	return x.deadlines[0]
}

func (x *index) recent(owner string, limit int, now int64) []string {
	var calls []*indexedCall
	for _, call := range x.deadlines {
		if call.expires >= now && strings.HasPrefix(call.name, owner) {
			calls = append(calls, call)
		}
	}
	slices.SortFunc(calls, func(a, b *indexedCall) int {
		if a.started == b.started {
			return cmp.Compare(b.name, a.name)
		}
		return cmp.Compare(b.started, a.started)
	})
	names := make([]string, min(limit, len(calls)))
	for i := range names {
		names[i] = calls[i].name
	}
	return names
}

// deadlines is a heap of calls, with the first to expire on top.
type deadlines []*indexedCall

func (d deadlines) Len() int           { return len(d) }
func (d deadlines) Less(i, j int) bool { return d[i].expires < d[j].expires }

func (d deadlines) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].position, d[j].position = i, j
}

func (d *deadlines) Push(x any) {
	call := x.(*indexedCall)
	call.position = len(*d)
	*d = append(*d, call)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	call := (*d)[last]
	*d = slices.Delete(*d, last, last+1)
	return call
}

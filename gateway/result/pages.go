package result

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"strconv"

	"mcpgw/api"
	"mcpgw/gateway/store"
)

// A view's pages are stored as one blob, so that reading a page costs no more
// than its size. The blob starts with big-endian 64-bit numbers: the count of
// pages, the offset of each, and the offset of the end. The pages follow.
const numberSize = 8

const (
	// pageOverhead is about the most that a stored page takes beside its text.
	pageOverhead = 300
	// maxStoredPages keeps tiny pages from taking many times the memory of their result.
	maxStoredPages = 50_000
	// headPages is how many pages have their offsets read together with the count.
	headPages = 2000
)

// minPageBytes is the least that a page holds, which is more than any one character takes.
const minPageBytes = 16

// pagesPart returns the name under which the store keeps the view's pages. Pages
// in JSON hold links, which differ from door to door.
func (x *presentation) pagesPart() string {
	if x.view.Text {
		return store.CachePrefix + "-" + api.Digest(api.Marshal(x.view))
	}
	return store.CachePrefix + "-" + api.Digest(api.Marshal(x.view), []byte(contentLink(x.caller, x.out.ID, 0)))
}

// readPage reads the page that was asked for from those that were cut before.
// The page is nil if there are not so many.
func (x *presentation) readPage(ctx context.Context) (page []byte, pages int, err error) {
	part := x.pagesPart()
	head, _, err := x.Store.Read(ctx, x.out.Ref, part, 0, numberSize*int64(min(x.in.Page, headPages)+2))
	read := func(offset, n int64) (data []byte) {
		switch {
		case err != nil:
		case offset >= 0 && n >= 0 && n <= int64(len(head))-offset:
			return head[offset : offset+n]
		default:
			data, _, err = x.Store.Read(ctx, x.out.Ref, part, offset, n)
		}
		if err == nil && int64(len(data)) != n {
			err = errors.New("the pages are damaged")
		}
		return data
	}
	number := func(data []byte) int64 {
		if err != nil {
			return 0
		}
		return int64(binary.BigEndian.Uint64(data))
	}
	if pages = int(number(read(0, numberSize))); x.in.Page > pages {
		return nil, pages, err
	}
	bounds := read(numberSize*int64(x.in.Page), 2*numberSize)
	if err == nil {
		size := number(bounds[numberSize:]) - number(bounds)
		x.caller.Memory.Use(renderCopies * size)
		page = read(number(bounds), size)
	}
	return page, pages, err
}

// showNewPages stores the count pages that hold a text of this size, and answers with the one that was asked for.
func (x *presentation) showNewPages(ctx context.Context, count, size int, pages iter.Seq[[]byte]) error {
	var blob, wanted []byte
	if count > 1 && count <= maxStoredPages {
		size += count * pageOverhead
		x.caller.Memory.Use(int64(size))
		blob = make([]byte, numberSize*(count+2), numberSize*(count+2)+size)
		binary.BigEndian.PutUint64(blob, uint64(count))
	}
	n, asked := 0, max(x.in.Page, 1)
	for page := range pages {
		if n++; n == asked {
			if wanted = bytes.Clone(page); blob == nil {
				break
			}
		}
		if blob != nil {
			binary.BigEndian.PutUint64(blob[numberSize*n:], uint64(len(blob)))
			blob = append(blob, page...)
		}
	}
	// Both are caches: without them, the pages are cut again from the result.
	if blob != nil {
		binary.BigEndian.PutUint64(blob[numberSize*(count+1):], uint64(len(blob)))
		_ = x.Store.Write(ctx, &x.out.Call, x.pagesPart(), blob)
	}
	if count > 1 {
		_ = x.Store.Write(ctx, &x.out.Call, lastViewPart, api.Marshal(x.view))
	}
	return x.showPage(ctx, wanted, count)
}

// showPage answers with a page, or refuses a number past the last.
func (x *presentation) showPage(ctx context.Context, page []byte, pages int) error {
	n, values := max(x.in.Page, 1), x.view.Values(x.out.ID)
	x.reply.Data, x.reply.Result = nil, nil
	if n > pages {
		values["page"] = strconv.Itoa(pages)
		return api.Invalid(api.ValidationError, api.Violation{Path: "page", Message: "must be at most " + strconv.Itoa(pages)}).
			Suggest(x.caller.Suggest(api.GetCall, values))
	}
	if x.reply.Truncated = true; n < pages {
		values["page"] = strconv.Itoa(n + 1)
		x.reply.Next = x.caller.Next(api.GetCall, values)
	}
	if x.view.Text {
		return x.showTextPage(ctx, page, n, pages)
	}
	x.reply.Data = page
	return nil
}

package store

import (
	"cmp"

	"mcpgw/gateway/budget"
)

// This file keeps the disk store within its limits. Its methods run in a commit.

// allShares names the row of the table of shares that has the sums of the others.
const allShares = "all"

// usage is what a share has.
type usage struct{ calls, bytes int64 }

func (u usage) plus(v usage) usage { return usage{u.calls + v.calls, u.bytes + v.bytes} }

// totals lets a commit read and write each row of the table of shares once, however many changes it has.
type totals struct {
	read  map[string]usage // from the table; too high after a removal, until saveTotals
	added map[string]usage // by this commit, and not yet in the table
}

// count notes what was inserted for a share.
func (t totals) count(share string, u usage) {
	t.added[share] = t.added[share].plus(u)
	t.added[allShares] = t.added[allShares].plus(u)
}

func (t totals) reset() {
	clear(t.read)
	clear(t.added)
}

// saveTotals brings the table of shares up to date, and makes usageOf read it again.
func (c *connection) saveTotals() error {
	defer c.totals.reset()
	for share, u := range c.totals.added {
		err := c.exec(`INSERT INTO shares VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET calls = calls + ?2, bytes = bytes + ?3`, share, u.calls, u.bytes)
		if err != nil {
			return err
		}
	}
	return nil
}

// usageOf may still count what this commit has removed, so call saveTotals before acting on a usage that is too high.
func (c *connection) usageOf(share string) (usage, error) {
	if _, known := c.totals.read[share]; !known {
		var u usage
		if err := unlessMissing(c.query(`SELECT calls, bytes FROM shares WHERE name = ?`, share).scan(&u.calls, &u.bytes)); err != nil {
			return u, err
		}
		c.totals.read[share] = u
	}
	return c.totals.read[share].plus(c.totals.added[share]), nil
}

// admitCall returns errFull unless a share may have one more call.
func (c *connection) admitCall(share string, limit budget.Limit) error {
	for swept := false; ; swept = true {
		all, err := c.usageOf(allShares)
		own, ownErr := c.usageOf(share)
		switch {
		case err != nil || ownErr != nil:
			return cmp.Or(err, ownErr)
		case limit.Allows(all.calls, own.calls, 1):
			return nil
		case swept:
			return errFull
		}
		if err := cmp.Or(c.exec(removeExpiredCalls, now(), sweepSize), c.saveTotals()); err != nil {
			return err
		}
	}
}

// fits reports whether a blob needs no eviction.
func (c *connection) fits(b *blob) (bool, error) {
	all, err := c.usageOf(allShares)
	return all.bytes+b.size() <= b.limit.Max, err
}

// admitBlob returns errNoRoom if a blob of the named call may not evict enough. It evicts nothing.
func (c *connection) admitBlob(name string, b *blob) error {
	if fits, err := c.fits(b); err != nil || fits || b.reach() == anyShare && b.size() <= b.limit.Max {
		return err
	}
	if err := c.saveTotals(); err != nil {
		return err
	}
	var staying int64
	err := c.query(`
		SELECT coalesce(sum(bytes), 0) - coalesce((
			SELECT size FROM blobs JOIN calls ON call = calls.id
			WHERE name = ?3 AND part = ?4 AND blobs.share != 'cache' AND NOT ?1), 0)
		FROM shares WHERE name NOT IN ('all', 'cache') AND NOT (?1 AND name = ?2)`, b.reach() != onlyCaches, b.share, name, b.part).scan(&staying)
	if err == nil && staying+b.size() > b.limit.Max {
		return errNoRoom
	}
	return err
}

// evict removes blobs, in the order that the package's comment gives, until b fits.
func (c *connection) evict(b *blob) error {
	for {
		if err := c.saveTotals(); err != nil {
			return err
		}
		if fits, err := c.fits(b); err != nil || fits {
			return err
		}
		err := c.alter(`
			DELETE FROM blobs WHERE id = (SELECT min(id) FROM blobs WHERE share = (
				SELECT name FROM shares WHERE bytes > 0 AND name != 'all'
				ORDER BY name = 'cache' DESC, bytes + iif(name = ?1, ?2, 0) DESC, name = ?1 DESC LIMIT 1))`, b.share, b.size())
		if err != nil {
			return err
		}
	}
}

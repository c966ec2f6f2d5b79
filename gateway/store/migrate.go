package store

// Format 1 kept each record and blob in a file of its own, beside an index:
//
//	calls/CALL  blobs/CALL.PART  links/TOKEN  ledger
//
// Its lock and holders are those of format 2. A gateway of format 1 may still
// be running on the folder, so the migration has three steps, and each can be
// repeated after a crash:
//
//  1. blockOlderClaims and blockFolder stop it from taking ids and using links.
//     It can still finish its calls, and answer for them.
//  2. copyFiles fills the database in one commit. A call that may yet change is
//     marked as mirrored, and is copied again whenever it is read.
//  3. Once no such gateway runs, retireFiles sets the files aside, to be deleted.

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"mcpgw/gateway/budget"
)

const (
	folderFormat  = 2
	databaseFile  = "store.db"
	format2Marker = "format2" // a holder that lacks this file is a gateway of format 1

	// damagedRecordLife is how long an id stays taken when its record does not say.
	damagedRecordLife = 365 * 24 * time.Hour
)

//go:embed schema.sql
var schema string

// migrate brings a new folder, or one of format 1, to format 2. The caller holds the folder's lock.
func (d *disk) migrate(db *database) error {
	var format int
	if err := db.reader.query(`PRAGMA user_version`).scan(&format); err != nil {
		return err
	}
	if format > folderFormat {
		return fmt.Errorf("a newer mcpgw wrote it, in format %d", format)
	}
	if format < folderFormat {
		// auto_vacuum lets space.go give freed space back to the file system. It must be set before there are tables.
		if err := errors.Join(d.blockOlderClaims(), d.blockFolder("links"), db.writer.exec(`PRAGMA auto_vacuum = INCREMENTAL`)); err != nil {
			return err
		}
		if err := db.transact(time.Now().Add(lockTimeout), &change{apply: d.copyFiles}); err != nil {
			return err
		}
	}
	// The log starts after the copy, which would otherwise pass through it and
	// take twice the space. From here on the writer does its own waiting, in whileLocked.
	return db.writer.exec(`PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 0`)
}

// filesAreUnused reports whether files of format 1 remain, and no gateway of that format runs.
func (d *disk) filesAreUnused() bool {
	if !isDir(d.path("blobs")) {
		return false
	}
	holders, err := os.ReadDir(d.path("holders"))
	return err == nil && !slices.ContainsFunc(holders, func(holder fs.DirEntry) bool {
		_, noMarker := os.Stat(d.path("holders", holder.Name(), format2Marker))
		alive, unknown := d.alive(holder.Name())
		return holder.IsDir() && noMarker != nil && (alive || unknown != nil)
	})
}

// blockOlderClaims makes every claim of a gateway of format 1 fail, and still lets
// it store results. That gateway cannot be asked to stop, so this adds to its
// ledger a call that it must remove before any claim, and cannot.
func (d *disk) blockOlderClaims() error {
	const (
		call = "000000000000000000000000000000000000000000000000" // a CALL that no caller has
		part = "0000000000000000"
		// It started and expired in 1970. Before each claim, the gateway removes the
		// expired calls with their blobs, and refuses the claim if that fails.
		expiredCall = "call " + call + " 0 0\n"
		// Before it stores a result, it does the same only if the sizes of all blobs
		// add up to more than its limit. With this size they never do.
		blobSize int64 = math.MinInt64 / 2
	)
	// The blob is a folder with something in it, which cannot be removed as a file is.
	if err := os.MkdirAll(d.path("blobs", call+"."+part, "upgraded"), 0o700); err != nil {
		return err
	}
	return d.appendDurably("ledger", expiredCall+fmt.Sprintln("blob", call, part, blobSize))
}

// blockFolder sets a folder aside and puts a file in its place, on which a
// gateway of format 1 fails. Where the system can, it does both in one step:
// that gateway reports a link as revoked if it finds no folder to delete it from.
func (d *disk) blockFolder(name string) error {
	if path, aside := d.path(name), d.asidePath(name); isDir(path) {
		if os.WriteFile(aside, nil, 0o600) != nil || exchange(path, aside) != nil {
			if err := os.Rename(path, d.asidePath(name)); err != nil {
				return err
			}
		}
	}
	return d.appendDurably(name, "This file keeps older releases of mcpgw out of the store.\n")
}

// asidePath returns a new path for a folder that deleteOldFiles is to delete.
func (d *disk) asidePath(name string) string { return d.path(name + ".old-" + rand.Text()) }

// foldersSetAside returns the names that asidePath gave to those that match a pattern.
func (d *disk) foldersSetAside(pattern string) []string {
	folders, _ := fs.Glob(os.DirFS(d.dir), pattern+".old-*")
	return folders
}

// appendDurably adds text to a file, and flushes the file and the store's folder.
func (d *disk) appendDurably(name, text string) error {
	file, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil || runtime.GOOS == "windows" { // Windows cannot flush a folder
		return err
	}
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// copyFiles also sets the database's format. No process copies links after
// that, so a revoked link stays revoked.
func (d *disk) copyFiles(c *connection) error {
	if err := c.exec(schema); err != nil {
		return err
	}
	if err := d.eachFile("calls", func(name string) error { return d.copyCall(c, name) }); err != nil {
		return err
	}
	if err := d.eachFile("blobs", func(name string) error { return d.copyBlob(c, name) }); err != nil {
		return err
	}
	for _, folder := range d.foldersSetAside("links") {
		if err := d.eachFile(folder, func(name string) error { return d.copyLink(c, folder, name) }); err != nil {
			return err
		}
	}
	return c.exec(fmt.Sprint(`PRAGMA user_version = `, folderFormat))
}

// eachFile visits a folder's files oldest first, which is the order that blobs are evicted in.
func (d *disk) eachFile(folder string, visit func(name string) error) error {
	if info, err := os.Stat(d.path(folder)); err != nil || !info.IsDir() {
		return unlessMissing(err)
	}
	dir, err := os.Open(d.path(folder))
	if err != nil {
		return err
	}
	defer dir.Close()
	files, err := dir.Readdir(0)
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		if err == nil && !file.IsDir() && !strings.HasPrefix(file.Name(), ".") {
			err = visit(file.Name())
		}
	}
	return err
}

func (d *disk) copyLink(c *connection, folder, name string) error {
	record, err := d.readFile(folder, name)
	if h, ok := peek(record); ok { // a damaged link grants nothing, so it is left behind
		return c.exec(putLink, name, "", h.Expires.UnixMilli(), record)
	}
	return unlessMissing(err)
}

// readFile goes through [os.Root], so that on Windows too an older gateway can
// replace the file meanwhile.
func (d *disk) readFile(folder, name string) ([]byte, error) {
	root, err := os.OpenRoot(d.path(folder))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}

func resultFile(call string) string { return call + "." + resultDigest }

// ownerOf returns the OWNER in the name of a call, which in format 1 is also its SHARE.
func ownerOf(call string) string { return call[:min(len(call), len(resultDigest))] }

// copyCall marks a call as mirrored unless it has ended and has a result. An
// older gateway writes those two in either order.
func (d *disk) copyCall(c *connection, name string) error {
	record, err := d.readFile("calls", name)
	if err != nil {
		return err
	}
	h, ok := peek(record)
	if !ok {
		h.Expires = time.Now().Add(damagedRecordLife)
	}
	call, err := decode[Call](record, nil)
	_, noResult := os.Stat(d.path("blobs", resultFile(name)))
	return c.putCall(entry{name, ownerOf(name), record, h.Started, h.Expires}, err == nil && (!call.State.Over() || noResult != nil))
}

// copyBlob skips a blob that is missing, or whose call is.
func (d *disk) copyBlob(c *connection, file string) error {
	data, err := d.readFile("blobs", file)
	if err == nil {
		call, part, _ := strings.Cut(file, ".")
		b := &blob{part, ownerOf(call), data, budget.Limit{Max: math.MaxInt64}}
		if part != resultDigest {
			b.share = cacheShare
		}
		if err = c.findCall(call); err == nil {
			err = c.putBlob(call, b)
		}
	}
	return unlessMissing(err)
}

// refreshMirrors copies again the calls that meet a condition, and their results.
// Their other blobs are only caches.
func (d *disk) refreshMirrors(c *connection, condition string, args ...any) error {
	names, err := c.query(`SELECT name FROM calls WHERE `+condition, args...).strings()
	for _, name := range names {
		if err = d.copyCall(c, name); errors.Is(err, fs.ErrNotExist) { // its gateway never sent it, and has freed the id
			err = c.exec(`DELETE FROM calls WHERE name = ?`, name)
		}
		if err != nil {
			return err
		}
		if err := d.copyBlob(c, resultFile(name)); err != nil {
			return err
		}
	}
	return err
}

// retireFiles copies the mirrored calls for the last time. The caller holds the folder's lock.
func (d *disk) retireFiles(db *database) error {
	err := db.write(func(c *connection) error {
		if err := d.refreshMirrors(c, `mirrored`); err != nil {
			return err
		}
		return c.exec(`UPDATE calls SET mirrored = 0 WHERE mirrored`)
	})
	if err != nil {
		return err
	}
	if err := errors.Join(d.blockFolder("calls"), os.RemoveAll(d.path("ledger"))); err != nil {
		return err
	}
	return os.Rename(d.path("blobs"), d.asidePath("blobs")) // last, since filesAreUnused looks for it
}

// deleteOldFiles deletes some of what was set aside. All of it can take a
// minute, for which no call should wait. What fails is left for the next time.
func (d *disk) deleteOldFiles() {
	for _, folder := range d.foldersSetAside("*") {
		dir, err := os.Open(d.path(folder))
		if err != nil {
			continue
		}
		names, _ := dir.Readdirnames(sweepSize)
		dir.Close()
		for _, name := range names {
			_ = os.RemoveAll(d.path(folder, name))
		}
		_ = os.Remove(d.path(folder))
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

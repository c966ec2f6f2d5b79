package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"time"
)

// pack returns an archive of the platform's usual kind, with the files in a
// folder of the archive's name. The same files give the same bytes.
func (p platform) pack(name string, files []file) (file, error) {
	write, suffix := writeTar, ".tar.gz"
	if p.os == "windows" {
		write, suffix = writeZip, ".zip"
	}
	var archive bytes.Buffer
	err := write(&archive, name+"/", time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC), files)
	return file{name + suffix, 0o644, archive.Bytes()}, err
}

func writeTar(out io.Writer, folder string, modified time.Time, files []file) error {
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: folder + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: modified}); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), zipped.Close())
}

func writeZip(out io.Writer, folder string, modified time.Time, files []file) error {
	archive := zip.NewWriter(out)
	for _, f := range files {
		header := &zip.FileHeader{Name: folder + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		w, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := w.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

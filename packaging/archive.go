package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"time"

	"sheaf/internal/cli"
)

// archive holds one directory, which is named as it is.
func archive(c *contents) (file, error) {
	name := fmt.Sprintf("sheaf_%s_%s_%s", cli.Release, c.os(), c.arch())
	files := slices.Concat([]file{c.program, c.licence, c.notices}, c.docs)
	if c.os() == "windows" {
		files = append(files, file{"completions/sheaf.ps1", plain, c.completions["powershell"]})
		data, err := zipOf(under(name, files...), c.time)
		return file{name + ".zip", plain, data}, err
	}
	files = slices.Concat(files, under("man/man1", c.manual...), under("completions",
		file{"sheaf.bash", plain, c.completions["bash"]},
		file{"_sheaf", plain, c.completions["zsh"]},
		file{"sheaf.fish", plain, c.completions["fish"]}))
	if c.os() == "linux" {
		files = slices.Concat(files, under("systemd", slices.Concat(units(), environmentFiles())...))
	}
	data, err := tarOf(under(name, files...), c.time)
	return file{name + ".tar.gz", plain, gzipOf(data, gzip.DefaultCompression)}, err
}

func tarOf(files []file, modified time.Time) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: modified}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func zipOf(files []file, modified time.Time) ([]byte, error) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := w.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.data)
		}
		if err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// gzipOf cannot fail, since it writes to memory.
func gzipOf(data []byte, level int) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, level)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

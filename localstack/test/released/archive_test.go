package released

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// pack saves a folder with what git would drop: modes, times and empty folders. It leaves out the owners.
func pack(t *testing.T, dir, archive string) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		check(t, err)
		header := tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
		if entry.IsDir() {
			return w.WriteHeader(&header)
		}
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		check(t, w.WriteHeader(&header))
		_, err = io.WriteString(w, read(t, filepath.Join(dir, name)))
		return err
	}))
	check(t, w.Close())
	writeGzip(t, archive, packed.Bytes())
}

// unpack returns a new folder with an archive's files, their times moved on by age.
func unpack(t *testing.T, archive string, age time.Duration) string {
	dir := t.TempDir()
	r := tar.NewReader(bytes.NewReader(readGzip(t, archive)))
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		check(t, err)
		path, mode, modified := filepath.Join(dir, header.Name), fs.FileMode(header.Mode), header.ModTime.Add(age)
		if header.Typeflag == tar.TypeDir {
			check(t, os.Mkdir(path, mode))
			continue
		}
		data, err := io.ReadAll(r)
		check(t, err, os.WriteFile(path, data, mode), os.Chtimes(path, modified, modified))
	}
}

func writeGzip(t *testing.T, path string, data []byte) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(data)
	check(t, err, w.Close())
	write(t, path, zipped.String())
}

func readGzip(t *testing.T, path string) []byte {
	r, err := gzip.NewReader(bytes.NewBufferString(read(t, path)))
	check(t, err)
	data, err := io.ReadAll(r)
	check(t, err)
	return data
}

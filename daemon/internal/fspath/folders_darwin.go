package fspath

import "golang.org/x/sys/unix"

// keepsChangeTimes knows the usual local file system. FAT, FUSE and shared folders may not show that a folder changed.
func keepsChangeTimes(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && unix.ByteSliceToString(fs.Fstypename[:]) == "apfs"
}

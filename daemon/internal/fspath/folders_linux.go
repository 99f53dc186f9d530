package fspath

import (
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// keepsChangeTimes knows the usual local file systems. FAT, FUSE and shared folders may not show that a folder changed.
func keepsChangeTimes(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
	}, uint32(fs.Type)) //nolint:gosec // the numbers have 32 bits
}

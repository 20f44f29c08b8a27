package proc

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	sharedMemory = "/dev/shm"
	terminals    = "/dev/pts"
	// serviceFolder holds the sockets of the machine's services, such as Docker and the user's session bus.
	serviceFolder = "/run"
)

// tempFolders are replaced by the tree's own, as sharedMemory is.
var tempFolders = []string{"/tmp", "/var/tmp"}

// mounts is the supervisor's state while it arranges a new mount namespace.
type mounts struct {
	*confinement
	// replaced are the folders whose content the tree does not share with the machine.
	replaced []string
	// copies maps each path that will be mounted again to a detached copy of what it holds now.
	copies map[string]int
	// links are the symlinks to make again in the replaced folders, with their targets.
	links map[string]string
	// scaffolds are the small file systems that hold those links and the mount points. They end up read-only.
	scaffolds []string
}

// mount makes everything read-only except the Write paths, and gives the tree its own /proc, terminals and temp folders,
// and an empty /run. An allowed path inside a replaced folder is mounted there again. It adds the new folders to c.Write.
func (c *confinement) mount() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if c.Overlay != nil {
		if err := c.Overlay.mount(); err != nil {
			return fmt.Errorf("mount an overlay at %s: %w", c.Overlay.Target, err)
		}
	}
	m := mounts{confinement: c, copies: map[string]int{}}
	// A folder that the sandbox allows as a whole stays the machine's.
	m.replaced = slices.DeleteFunc(RealPaths(append(slices.Clone(tempFolders), sharedMemory, serviceFolder)...), func(folder string) bool {
		return withinAny(folder, c.Read) || withinAny(folder, c.Write)
	})
	for _, step := range []func() error{m.copyAllowed, m.replaceFolders, m.restoreAllowed, m.mountProcesses, m.mountTerminals} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// copyAllowed copies the mounts of the allowed paths while they are still writable and visible.
func (m *mounts) copyAllowed() error {
	m.links = symlinksIn(m.Links)
	maps.DeleteFunc(m.links, func(path, _ string) bool {
		return !withinAny(path, m.replaced) || withinAny(path, m.Read) || withinAny(path, m.Write)
	})
	for _, path := range outermost(m.Write) {
		// A read-only mount does not stop writes to a device, a socket or a named pipe.
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() && !info.Mode().IsRegular() && !withinAny(path, m.replaced) {
			continue
		}
		copied, err := copyMount(path)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return err
		}
		m.copies[path] = copied
	}
	for _, path := range outermost(m.Read) {
		if !withinAny(path, m.replaced) || withinAny(path, m.Write) {
			continue
		}
		copied, err := copyMount(path)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return err
		}
		m.copies[path] = copied
		if err := makeReadOnly(copied, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	return nil
}

// replaceFolders makes every mount read-only, and covers each replaced folder with the tree's own.
func (m *mounts) replaceFolders() (err error) {
	temps := map[string]int{}
	for _, folder := range RealPaths(tempFolders...) {
		if m.Temp == "" || !slices.Contains(m.replaced, folder) {
			continue
		}
		if temps[folder], err = copyMount(m.Temp); err != nil {
			return err
		}
	}
	if err := makeReadOnly(unix.AT_FDCWD, "/", unix.AT_RECURSIVE); err != nil {
		return err
	}
	for _, folder := range m.replaced {
		if folder == serviceFolder {
			err = m.mountScaffold(folder)
		} else {
			m.Write = append(m.Write, folder)
			if temp, onDisk := temps[folder]; onDisk {
				err = attach(temp, folder)
			} else {
				m.inMemory = append(m.inMemory, folder)
				err = mountInMemory(folder, fmt.Sprintf("mode=1777,size=%d", m.Limits.MemoryBytes))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreAllowed mounts the copies and makes the links, parents first.
func (m *mounts) restoreAllowed() error {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(m.copies)), maps.Keys(m.links))
	slices.Sort(paths)
	for _, path := range paths {
		err := m.makeRoomFor(path)
		if target, isLink := m.links[path]; err == nil && isLink {
			_ = os.Remove(path) // an earlier tree may have left it in the temp folder
			err = os.Symlink(target, path)
		} else if err == nil {
			err = attachUnlessDeleted(m.copies[path], path)
		}
		if err != nil {
			return err
		}
	}
	for _, scaffold := range m.scaffolds {
		if err := makeReadOnly(unix.AT_FDCWD, scaffold, 0); err != nil {
			return err
		}
	}
	return nil
}

// makeRoomFor creates the parents of a path in a replaced folder. They go on a scaffold, because an earlier tree may
// have left symlinks in the temp folder, and so that a write beside an allowed path fails as it does elsewhere.
func (m *mounts) makeRoomFor(path string) error {
	at := slices.IndexFunc(m.replaced, func(folder string) bool { return Within(path, folder) })
	if at < 0 {
		return nil
	}
	name, _, nested := strings.Cut(strings.TrimPrefix(path, m.replaced[at]+"/"), "/")
	top := filepath.Join(m.replaced[at], name)
	if _, copied := m.copies[top]; nested && !copied && !withinAny(top, m.scaffolds) {
		makeMountPoint(top, true)
		if err := m.mountScaffold(top); err != nil {
			return err
		}
	}
	return os.MkdirAll(filepath.Dir(path), 0o700)
}

func (m *mounts) mountScaffold(folder string) error {
	m.scaffolds = append(m.scaffolds, folder)
	return mountInMemory(folder, "mode=755")
}

func (*mounts) mountProcesses() error {
	return mountNew("proc", "/proc", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

func (m *mounts) mountTerminals() error {
	if err := mountNew("devpts", terminals, unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"); err != nil {
		return err
	}
	m.Write = append(m.Write, terminals, "/dev/ptmx", "/dev/tty")
	return nil
}

// mount skips the flush to disk that would end each tree, which takes seconds on a busy file system. The kernel then
// refuses to use the same Work folder twice.
func (o *Overlay) mount() error {
	if err := errors.Join(RemoveTree(o.Work), os.Mkdir(o.Work, 0o700)); err != nil {
		return err
	}
	// The folders are named by descriptor, since the options cannot hold every character, and have a small size limit.
	var names []string
	for _, folder := range append([]string{o.Upper, o.Work}, o.Lower...) {
		opened, err := os.Open(folder)
		if err != nil {
			return err
		}
		defer opened.Close()
		names = append(names, fmt.Sprint("/proc/self/fd/", opened.Fd()))
	}
	return mountNew("overlay", o.Target, unix.MS_NODEV, fmt.Sprintf("userxattr,volatile,index=off,xino=off,upperdir=%s,workdir=%s,lowerdir=%s",
		names[0], names[1], strings.Join(names[2:], ":")))
}

// outermost drops the paths that lie below another of them.
func outermost(paths []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !withinAny(path, kept) {
			kept = append(kept, path)
		}
	}
	return kept
}

// copyMount returns a detached copy of the mounts at and below path.
func copyMount(path string) (int, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, fmt.Errorf("copy the mount at %s: %w", path, err)
	}
	return fd, nil
}

// attach mounts a detached copy at path, which it creates if need be, and closes the copy.
func attach(copied int, path string) error {
	var stat unix.Stat_t
	if err := unix.Fstat(copied, &stat); err != nil {
		return err
	}
	makeMountPoint(path, stat.Mode&unix.S_IFMT == unix.S_IFDIR)
	if err := unix.MoveMount(copied, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s: %w", path, err)
	}
	return unix.Close(copied)
}

// attachUnlessDeleted leaves out a path that was deleted after it was copied, which the kernel refuses to mount.
func attachUnlessDeleted(copied int, path string) error {
	err := attach(copied, path)
	var stat unix.Stat_t
	if !errors.Is(err, unix.ENOENT) || unix.Fstat(copied, &stat) != nil || stat.Nlink > 0 {
		return err
	}
	_ = os.Remove(path) // the empty mount point, if one could be made
	return unix.Close(copied)
}

// makeMountPoint makes a folder or a file at path, in place of anything of another kind that an earlier tree has left
// there. One of the right kind stays, since removing it would unmount it for another tree. If this fails, so does the mount.
func makeMountPoint(path string, isFolder bool) {
	if info, err := os.Lstat(path); err == nil && info.IsDir() == isFolder && info.Mode()&os.ModeSymlink == 0 {
		return
	}
	_ = os.Remove(path)
	if isFolder {
		_ = unix.Mkdir(path, 0o700)
	} else {
		_ = unix.Mknod(path, unix.S_IFREG|0o600, 0)
	}
}

func makeReadOnly(dir int, path string, flags uint) error {
	if err := unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make a mount read-only: %w", err)
	}
	return nil
}

func mountInMemory(folder, options string) error {
	return mountNew("tmpfs", folder, unix.MS_NODEV, options)
}

func mountNew(kind, folder string, flags uintptr, options string) error {
	if err := unix.Mount(kind, folder, kind, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount %s at %s: %w", kind, folder, err)
	}
	return nil
}

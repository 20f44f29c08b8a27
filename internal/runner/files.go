package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

var errFileChanged = fault.New(fault.Conflict, "the file changed while it was being read; finish writing it, and call again")

// sendFile answers the hub's ReadFile request. r is the run that the request names, or nil if that run is not live.
func (c *hubSession) sendFile(to *wire.Peer, request wire.Message, r *run) {
	var reply wire.Message
	if chunk, err := r.readFile(*request.ReadFile); err != nil {
		reply.Error = fault.From(err)
	} else {
		reply.FileChunk = &chunk
	}
	// Reply even during shutdown, because the hub then reads files to store the runs' plain folders.
	_ = to.Reply(context.WithoutCancel(c.closing), request, reply) // the hub notices a broken link itself
}

func (r *run) readFile(request wire.ReadFile) (chunk wire.FileChunk, err error) {
	if r == nil || r.tools.ctx.Err() != nil && !r.isSavingFolder() || r.workspaceDir.Load() == nil {
		return chunk, fault.New(fault.BindingNotAuthorized, "the agent's work in this run is over, so its files cannot be read")
	}
	file, err := openBeneath(*r.workspaceDir.Load(), request.Path)
	if err != nil {
		return chunk, err
	}
	defer file.Close()
	if chunk.Size, chunk.Stamp, err = stampOf(file); err != nil {
		return chunk, err
	}
	switch {
	case request.Stamp != "" && request.Stamp != chunk.Stamp, request.Offset < 0, request.Offset > chunk.Size:
		return chunk, errFileChanged
	case chunk.Size > request.MaxBytes:
		return chunk, fault.New(fault.TooLarge, "the file is over the limit of %d MiB; compress it or send a part", request.MaxBytes>>20)
	case request.Stamp == "":
		if err := r.refuseSecrets(io.NewSectionReader(file, 0, chunk.Size)); err != nil {
			return chunk, err
		}
	}
	chunk.Data = make([]byte, min(wire.FileChunkBytes, chunk.Size-request.Offset))
	_, readErr := file.ReadAt(chunk.Data, request.Offset)
	if _, after, err := stampOf(file); err != nil || after != chunk.Stamp {
		return chunk, errFileChanged
	}
	if readErr != nil {
		return chunk, unreadable(readErr)
	}
	return chunk, nil
}

// refuseSecrets fails if content contains one of the run's secrets, so that a secret cannot leak through an asset. The
// file is rejected rather than masked, because masking would corrupt a binary file.
func (r *run) refuseSecrets(content io.Reader) error {
	switch found, err := r.masker.Finds(content); {
	case found:
		return fault.New(fault.Invalid, "the file holds one of this run's secrets; take it out, and call again")
	case err != nil:
		return unreadable(err)
	}
	return nil
}

// stampOf returns a regular file's size, and a string that changes whenever the file is modified or replaced.
func stampOf(file *os.File) (size int64, stamp string, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return 0, "", unreadable(err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0, "", errNotRegular
	}
	return stat.Size, fmt.Sprint(stat.Ino, stat.Size, stat.Mtim, stat.Ctim), nil
}

var errNotRegular = fault.New(fault.Invalid, "it is not a regular file; name one, or pack a folder into an archive first")

// openBeneath opens a regular file under dir, one path component at a time and without following symlinks. The runner
// can read files that the agent cannot, and the agent can replace any component with a symlink at any moment.
func openBeneath(dir, path string) (*os.File, error) {
	path = strings.TrimPrefix(filepath.Clean(path), dir+"/")
	if !filepath.IsLocal(path) {
		return nil, fault.New(fault.Invalid, "it is outside the workspace; copy the file into the workspace, and give its path from there")
	}
	names := append([]string{dir}, strings.Split(path, "/")...)
	parent := unix.AT_FDCWD
	for i, name := range names {
		fd, err := openName(parent, name, i == len(names)-1)
		if i > 0 {
			_ = unix.Close(parent)
		}
		if err != nil {
			return nil, err
		}
		parent = fd
	}
	return os.NewFile(uintptr(parent), path), nil
}

// openName opens one path component. It calls stat first, to give a precise error and to avoid opening pipes and
// devices. That check is racy; the protection against a concurrent swap comes from the open flags.
func openName(parent int, name string, last bool) (int, error) {
	var stat unix.Stat_t
	flags := unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	switch err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
	case err != nil:
		return 0, unreadable(err)
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return 0, fault.New(fault.Invalid, "it is a symbolic link, or leads through one; give the real file's path in the workspace")
	case !last:
		flags |= unix.O_DIRECTORY
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return 0, errNotRegular
	}
	fd, err := unix.Openat(parent, name, flags, 0)
	if err != nil {
		return 0, unreadable(err)
	}
	return fd, nil
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return fault.New(fault.NotFound, "the workspace has no such file; give its path from the workspace's root")
	}
	return fault.New(fault.Invalid, "the file cannot be read (%w); check its name and permissions", err)
}

package proc

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// socketPair returns the ends of a channel that carries open files from one process to another.
func socketPair() (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// sendDescriptor sends fd over the socket at handoverFD, and closes this process's copy.
func sendDescriptor(fd int) error {
	return errors.Join(unix.Sendmsg(handoverFD, []byte{0}, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL), unix.Close(fd))
}

// receiveFiles returns the files that are sent over a socket, once its other end is closed.
func receiveFiles(socket *os.File) (files []*os.File, err error) {
	for {
		control := make([]byte, unix.CmsgSpace(descriptorBytes))
		n, size, _, _, err := unix.Recvmsg(int(socket.Fd()), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return files, err
		}
		messages, err := unix.ParseSocketControlMessage(control[:size])
		if err != nil || len(messages) == 0 {
			return files, errors.New("a descriptor was lost on its way; raise the limit on open files")
		}
		fds, err := unix.ParseUnixRights(&messages[0])
		if err != nil {
			return files, err
		}
		files = append(files, os.NewFile(uintptr(fds[0]), "received"))
	}
}

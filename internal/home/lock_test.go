package home

import (
	"syscall"
	"testing"
)

func TestAReleasedLockIsFreeThoughAChildStillHasItsDescriptor(t *testing.T) {
	h := Home(t.TempDir())
	lock, err := h.LockServer()
	if err != nil {
		t.Fatal(err)
	}
	inherited, err := syscall.Dup(int(lock.file.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(inherited) }()
	lock.Release()
	lock.Release()
	if lock, err = h.LockServer(); err != nil {
		t.Fatal(err)
	}
	lock.Release()
}

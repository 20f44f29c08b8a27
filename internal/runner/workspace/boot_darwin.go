package workspace

import "syscall"

// bootID differs after each start of the machine. It is empty if it cannot be read.
func bootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}

package workspace

import "os"

// bootID differs after each start of the machine. It is empty if it cannot be read.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}

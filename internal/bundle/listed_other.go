//go:build !darwin

package bundle

import "syscall"

func ctimeOf(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

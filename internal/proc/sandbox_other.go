//go:build !linux

package proc

import "errors"

func kernelABI() int { return 0 }

func dieWithParent() error { return nil }

func (Sandbox) confineThread() error { return errors.New("this system has no sandbox") }

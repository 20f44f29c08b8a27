package proc

import (
	"fmt"
	"os"
	"sync"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readRights landlock.AccessFSSet = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir
	// Creating device nodes is denied, since a program could use one to bypass every path rule.
	writeRights = ^landlock.AccessFSSet(ll.AccessFSMakeChar | ll.AccessFSMakeBlock)
	// fileRights are the rights that the kernel accepts on anything but a folder.
	fileRights landlock.AccessFSSet = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile |
		ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix

	// keptCapabilities are the capabilities that root needs for ordinary builds. The rest are dropped because some
	// bypass Landlock: CAP_PERFMON and CAP_SYS_ADMIN, for example, allow reading any process's environment.
	keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
		1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE
)

// versions is indexed by ABI. Later versions add nothing that a Sandbox uses.
var versions = []landlock.Config{
	{}, landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9,
}

var kernelABI = sync.OnceValue(func() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// Before this erratum's fix, scoped signals also stop a process's threads from signalling each other.
	const signalScopeFixed = 1 << 1
	if errata, err := ll.LandlockGetErrata(); abi >= abiSignals && (err != nil || errata&signalScopeFixed == 0) {
		return abiSignals - 1
	}
	return min(abi, len(versions)-1)
})

// confineThread applies the sandbox to the calling thread. The caller must have called runtime.LockOSThread, and must
// exec next.
func (c *confinement) confineThread() error {
	version := versions[c.ABI]
	config := landlock.Config{HandledAccessFS: version.HandledAccessFS, Scoped: version.Scoped}
	rules := append(pathRules(c.Read, readRights), pathRules(c.Write, writeRights&config.HandledAccessFS)...)
	if c.limitsPorts() {
		config.HandledAccessNet = ll.AccessNetConnectTCP
		if c.Network != loopbackOnly {
			config.HandledAccessNet |= ll.AccessNetBindTCP
		}
		for _, port := range c.Ports {
			rules = append(rules, landlock.ConnectTCP(port))
			if c.Network == hostPorts {
				rules = append(rules, landlock.BindTCP(port))
			}
		}
	}
	ruleset, flags, err := config.NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("build the sandbox: %w", err)
	}
	unix.CloseOnExec(ruleset)
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
		return fmt.Errorf("enter the sandbox: %w", err)
	}
	if c.limitsPorts() {
		if err := c.filterSockets(); err != nil {
			return err
		}
	}
	return c.limitForks()
}

// dieWithParent has the kernel kill this process when its parent dies. The supervisor already asked for that at fork,
// but the setting is per thread, and the calling thread may be a different one.
func dieWithParent() error {
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
}

func pathRules(paths []string, rights landlock.AccessFSSet) []landlock.Rule {
	var rules []landlock.Rule
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		granted := rights
		if !info.IsDir() {
			granted &= fileRights
		}
		rules = append(rules, landlock.PathAccess(granted, path).IgnoreIfMissing())
	}
	return rules
}

func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	kept := [2]unix.CapUserData{{
		Effective: held[0].Effective & keptCapabilities,
		Permitted: held[0].Permitted & keptCapabilities,
	}}
	return unix.Capset(&header, &kept[0])
}

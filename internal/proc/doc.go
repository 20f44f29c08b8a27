// Package proc starts sandboxed process trees and makes sure that every process in a tree ends.
//
// Start re-executes this binary as a supervisor, in a new session. The supervisor starts the program, adopts any
// descendant that is orphaned, and exits only when every descendant is gone. It stops the tree when the program exits,
// when the parent process asks it to or dies, when the lease expires, and when the tree passes a limit.
//
// Where the kernel allows it, the supervisor of a sandboxed program is the first process of new user, mount, pid, IPC
// and network namespaces. It arranges their mounts, and hands the listeners of their loopback to the parent.
//
// A sandboxed program is started through a second re-execution, the confiner, which applies Landlock and seccomp to
// itself, drops its capabilities and then execs the program. No thread of the supervisor is ever confined in that way,
// so the program cannot trace the supervisor and, where the kernel scopes signals, cannot signal it.
package proc

// Package proc starts sandboxed process trees and makes sure that every process in a tree ends.
//
// Start re-executes this binary as a supervisor, in a new session. The supervisor starts the program, adopts any
// descendant that is orphaned, and exits only when every descendant is gone. It stops the tree when the program exits,
// when the parent process asks it to or dies, and when the lease expires.
//
// A sandboxed program is started through a second re-execution, the confiner, which applies the sandbox to itself and
// then execs the program. No thread of the supervisor is ever inside the sandbox, so the program cannot trace the
// supervisor and, where the kernel scopes signals, cannot signal it.
package proc

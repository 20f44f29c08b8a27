// Package proc starts confined process trees and ends them whole.
//
// Start re-executes this binary as a supervisor, in a session of its own. The supervisor starts the
// program, adopts whatever detaches from it, and exits only when every descendant is gone. It ends the
// tree when the program exits, when its parent says so or dies, and when its lease runs out.
//
// A confined program is reached through a second re-execution, which applies the sandbox to itself and
// then becomes the program. No thread of the supervisor is ever inside the sandbox, so the program
// cannot trace it and, where the kernel scopes signals, cannot signal it.
package proc

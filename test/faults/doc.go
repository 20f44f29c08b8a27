// Package faults contains only tests. They give work to real servers and runners, break those at seeded moments, and then
// check invariants in the database. docs/internals/faults.md describes them. They need Linux, for /proc and for supervised
// process trees.
package faults

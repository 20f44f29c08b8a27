// Package faults is only tests. They give work to real servers and runners, break those at seeded moments,
// and then check the books. docs/internals/faults.md describes it. It needs Linux, for /proc and for supervised trees.
package faults

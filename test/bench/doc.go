// Package bench benchmarks the built binary over loopback. docs/internals/performance.md has the figures.
package bench

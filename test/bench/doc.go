// Package bench benchmarks the built binary over loopback. docs/performance.md has the figures.
package bench

// Package speed benchmarks the built binary over loopback. docs/performance.md has the figures.
package speed

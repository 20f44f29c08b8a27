//go:build !integration

package testenv

// Integration is true when the tests are built with the integration tag.
const Integration = false

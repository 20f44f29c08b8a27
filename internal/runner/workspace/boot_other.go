//go:build !linux && !darwin

package workspace

// bootID is empty where it is not known, and no spare is then made.
func bootID() string { return "" }

// Package providers holds the one suite of tests that every provider must pass: the real
// agent programs, through a real server, against a scripted model.
package providers

// Package bundle stores trees of files by content and lays them out as read-only folders.
//
// The truth is in a content store: a blob for each file, and one for the Manifest that lists
// them. Save puts a tree there and Load reads its list back. A Cache is only a copy, so it
// syncs nothing to disk and trusts nothing on it: every use verifies the tree, and a damaged
// one is built again.
//
// A cache's folder holds, for each digest:
//
//	DIGEST/                  the tree
//	.state/DIGEST.json       its manifest
//	.state/DIGEST.use        a lock that users share and collection takes alone; its mtime is the last use
//	.state/DIGEST.build      a lock for the one user who builds or repairs the tree
//	.state/DIGEST.staging/   a tree being built, or what a killed builder left
//
// The locks are flock(2) locks, so they order goroutines and processes alike and end with a
// killed holder. There are two so that a repair does not wait for the runs that use the tree.
package bundle

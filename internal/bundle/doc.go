// Package bundle stores trees of files by content and lays them out as read-only folders.
//
// A bundle is stored as a blob for each file and one for the Manifest that lists them. Save stores a tree, and Load reads
// its manifest back. A Cache holds only copies, so it needs no fsync and trusts nothing on disk: every use verifies the
// tree, and rebuilds it if it is damaged.
//
// A cache's folder holds, for each digest:
//
//	DIGEST/                  the tree
//	.state/DIGEST.json       its manifest
//	.state/DIGEST.use        a lock that users share and collection takes alone; its mtime is the last use
//	.state/DIGEST.build      a lock for the one user who builds or repairs the tree
//	.state/DIGEST.staging/   a tree being built, or what a killed builder left
//
// The locks are flock(2) locks, so they work across goroutines and processes and are released if the holder is killed. There
// are two so that a repair need not wait for the runs that are using the tree.
package bundle

package source

import (
	"path"
	"strings"
)

// brokenLink is an error that says why a link does not lead to something inside the tree.
type brokenLink string

func (b brokenLink) Error() string { return "a link " + string(b) }

const (
	errOutside brokenLink = "leads outside the source"
	errNowhere brokenLink = "leads to nothing"
	errLoop    brokenLink = "leads back to itself"
	errTooWide brokenLink = "leads to more than 100,000 files and folders"
)

// maxHops is the most links that one path may pass through, as on Linux.
const maxHops = 40

// resolve looks up a path from a folder, following links. hops counts the links followed so far.
func (t *Tree) resolve(from *node, p string, hops *int) (*node, error) {
	if path.IsAbs(p) {
		inside, found := t.relative(p)
		if !found {
			return nil, errOutside
		}
		from, p = t.root, inside
	}
	for name := range strings.SplitSeq(p, "/") {
		children, err := from.entries()
		switch next := children[name]; {
		case err != nil:
			return nil, err
		case name == "" || name == ".":
		case from.kind != kindFolder:
			return nil, errNowhere
		case name == ".." && from == t.root:
			return nil, errOutside
		case name == "..":
			from = from.parent
		case next == nil:
			return nil, errNowhere
		case next.kind != kindLink:
			from = next
		case *hops == maxHops:
			return nil, errLoop
		default:
			*hops++
			if from, err = t.resolve(from, next.target, hops); err != nil {
				return nil, err
			}
		}
	}
	return from, nil
}

// relative converts an absolute path on this machine to a path relative to the tree's top. It reports false if the path is
// outside the tree.
func (t *Tree) relative(absolute string) (string, bool) {
	for _, dir := range t.hostDirs {
		if inside, found := strings.CutPrefix(absolute+"/", dir+"/"); found {
			return inside, true
		}
	}
	return "", false
}

func linkTo(target string) *node {
	if target == "" {
		return &node{kind: kindFlawed, flaw: "is a link to nothing; remove it"}
	}
	return &node{kind: kindLink, target: target}
}

func specialFile() *node {
	return &node{kind: kindFlawed, flaw: "is a device, a pipe or a socket; remove it"}
}

package bundle

import "path"

// Layout chooses files one at a time, so that together they form a valid bundle. The zero value is empty.
type Layout struct {
	sum   tally
	paths pathSet
}

// Add adds a file with a clean path. If the bundle cannot hold it, Add says why, and leaves the layout as it was.
func (l *Layout) Add(input Input) error {
	sum := l.sum
	if err := sum.add(input.Path, input.Size); err != nil {
		return err
	}
	for next := (claim{path: input.Path}); next.path != "."; next = (claim{path: path.Dir(next.path), isFolder: true}) {
		if earlier, taken := l.paths[fold(next.path)]; taken {
			if err := clash(earlier, next); err != nil {
				return err
			}
		}
	}
	if l.paths == nil {
		l.paths = pathSet{}
	}
	l.sum = sum
	return l.paths.addFile(input.Path)
}

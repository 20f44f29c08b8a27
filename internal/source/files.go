package source

import "github.com/belay/belay/internal/bundle"

// OpenFiles makes a tree from a list of files. name is the name of its top folder.
func OpenFiles(name string, files []bundle.Input) (*Tree, error) {
	t := newTree(name)
	for _, file := range files {
		at, err := bundle.CleanPath(file.Path)
		if err == nil {
			err = t.insert(at, &node{kind: kindFile, file: file})
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

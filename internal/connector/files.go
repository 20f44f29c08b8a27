package connector

import "slices"

// MaxUploadBytes limits the files of one call, in all.
const MaxUploadBytes = 100 << 20

// FileArgument stands for a file of the run's workspace in the arguments of a REST tool.
type FileArgument struct{ WorkspaceFile, Filename, ContentType string }

// FileArgumentOf reports whether a decoded JSON value is a FileArgument.
func FileArgumentOf(value any) (file FileArgument, ok bool) {
	members, _ := value.(map[string]any)
	file.WorkspaceFile, ok = members["workspaceFile"].(string)
	file.Filename, _ = members["filename"].(string)
	file.ContentType, _ = members["contentType"].(string)
	return file, ok
}

// WorkspaceFiles returns the paths of the FileArguments in a decoded JSON value, sorted and each once.
func WorkspaceFiles(value any) (paths []string) {
	if file, ok := FileArgumentOf(value); ok {
		return []string{file.WorkspaceFile}
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			paths = append(paths, WorkspaceFiles(item)...)
		}
	case map[string]any:
		for _, member := range value {
			paths = append(paths, WorkspaceFiles(member)...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

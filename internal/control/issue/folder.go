package issue

import (
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/fault"
)

// CheckFolder refuses an issue's folder unless it is empty, or a clean relative path that stays among a repository's files.
func CheckFolder(folder string) error {
	if folder == "" {
		return nil
	}
	inGit := slices.ContainsFunc(strings.Split(folder, "/"), func(name string) bool { return strings.EqualFold(name, ".git") })
	if folder == "." || !fs.ValidPath(folder) || inGit || strings.ContainsFunc(folder, unicode.IsControl) {
		return fault.New(fault.Invalid,
			"folder must be a path from the repository's top, as in pkg/api, with no ., .. or .git in it and no slash at either end")
	}
	return nil
}

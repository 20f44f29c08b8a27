package frontmatter

import (
	"errors"
	"strings"

	"github.com/belay/belay/internal/textfile"
)

var lineEndings = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode returns the file as UTF-8 with LF line endings.
func decode(data []byte) (string, error) {
	text, err := textfile.Decode("SKILL.md", data)
	if notText, ok := errors.AsType[*textfile.Error](err); ok {
		return "", problem(notText.Line, "this is not UTF-8 text; save it as UTF-8")
	}
	text = strings.TrimLeft(text, "\uFEFF") // an editor may add a second byte order mark to a file that has one
	// Some DOS and Windows tools end a file with Ctrl-Z.
	return lineEndings.Replace(strings.TrimRight(text, "\x1a")), err
}

package wire

// DiffJob fetches the repository, and asks for the two trees that a review compares and for the first of their files.
type DiffJob struct {
	RunIDs []string `json:"runIds"`
	// Since, if set, is an earlier tip of the branch. What that would have brought is left out.
	Since   string   `json:"since,omitempty"`
	Count   int      `json:"count"`
	Anchors []Anchor `json:"anchors,omitempty"`
	// Parts are the tips of sub-issues, which the branch is expected to contain.
	Parts []string `json:"parts,omitempty"`
}

// Diff is the reply to DiffJob. Its Changes have no files and no patch.
type Diff struct {
	Changes Changes `json:"changes"`
	// Trees is zero if there is nothing to compare.
	Trees Trees `json:"trees"`
	// Since is empty unless the earlier tip was found.
	Since        string         `json:"since,omitempty"`
	IsHeadsTree  bool           `json:"isHeadsTree,omitempty"`
	FileCount    int            `json:"fileCount"`
	Files        []DiffFile     `json:"files"`
	Places       []CommentPlace `json:"places"`
	MissingParts []string       `json:"missingParts,omitempty"`
}

// Trees names what a review compares, by the ids of commits or trees.
type Trees struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Target is a commit without the branch's work. Its attributes say which files are generated.
	Target string `json:"target"`
	// Head is the branch's tip that To stands for. Since, if set, is the earlier tip that From stands for.
	Head  string `json:"head,omitempty"`
	Since string `json:"since,omitempty"`
}

// ReadJob reads from trees that a DiffJob has found, with no fetch. Exactly one of the fields after Trees is set.
type ReadJob struct {
	Trees Trees        `json:"trees"`
	Files *FileRange   `json:"files,omitempty"`
	Lines *LinesToRead `json:"lines,omitempty"`
	Quote *LineRange   `json:"quote,omitempty"`
	Image *FileSide    `json:"image,omitempty"`
}

// ReadResult is the reply to ReadJob.
type ReadResult struct {
	Files []DiffFile `json:"files,omitempty"`
	Diffs []FileDiff `json:"diffs,omitempty"`
	// Blob, Quote and Source are the reply to a LineRange.
	Source LineSource `json:"source,omitzero"`
	Blob   string     `json:"blob,omitempty"`
	Quote  string     `json:"quote,omitempty"`
	Image  *DiffImage `json:"image,omitempty"`
}

// FileRange selects files by their positions in a diff.
type FileRange struct {
	Start int `json:"start"`
	Count int `json:"count"`
}

// LinesToRead selects the rows from Row up to EndRow of some files. An EndRow of 0 is the file's end.
type LinesToRead struct {
	FileRange
	Row    int `json:"row,omitempty"`
	EndRow int `json:"endRow,omitempty"`
	// Unchanged also selects the rows that are near no change and no comment.
	Unchanged bool     `json:"unchanged,omitempty"`
	Anchors   []Anchor `json:"anchors,omitempty"`
}

// FileSide selects one version of a file.
type FileSide struct {
	File int  `json:"file"`
	Old  bool `json:"old,omitempty"`
}

// LineRange is the lines from First to Last in one version of a file.
type LineRange struct {
	Path  string `json:"path"`
	Old   bool   `json:"old,omitempty"`
	First int    `json:"first"`
	Last  int    `json:"last"`
}

// LineSource is where lines of a diff are in a commit. A diff shows a merged tree, whose numbers no commit need have.
type LineSource struct {
	// Commit is empty if none has any of the lines, as with conflict markers.
	Commit string `json:"commit"`
	Path   string `json:"path"`
	First  int    `json:"first"`
	Last   int    `json:"last"`
	// Partial means that the commit has only some of the lines.
	Partial bool `json:"partial,omitempty"`
}

// Anchor is where a comment was made. Its lines are counted in Blob, or without one in the file as of Commit.
type Anchor struct {
	LineRange
	CommentID string `json:"commentId"`
	Commit    string `json:"commit"`
	Blob      string `json:"blob,omitempty"`
}

// CommentPlace is where a comment belongs in a diff.
type CommentPlace struct {
	CommentID string `json:"commentId"`
	File      int    `json:"file" doc:"The file's index, or -1 if the diff does not have the file"`
	Old       bool   `json:"old,omitempty" doc:"The lines are counted in the old version"`
	StartLine int    `json:"startLine,omitempty"`
	Line      int    `json:"line,omitempty" doc:"Absent if the comment is outdated, is on the whole file, or is on lines that this diff lacks"`
	Outdated  bool   `json:"outdated" doc:"Its lines have changed since it was made"`
}

// FileStatus is what happened to a file.
type FileStatus string

// The values of FileStatus.
const (
	FileAdded   FileStatus = "added"
	FileRemoved FileStatus = "removed"
	FileChanged FileStatus = "changed"
	FileRenamed FileStatus = "renamed"
)

// DiffFile is a file that differs between two trees.
type DiffFile struct {
	Index     int        `json:"index" doc:"Its position in the diff, from 0"`
	Path      string     `json:"path" doc:"Control characters, and bytes that are not UTF-8, are written as \\xNN"`
	OldPath   string     `json:"oldPath,omitempty" doc:"Set for a rename"`
	Status    FileStatus `json:"status" enum:"added,removed,changed,renamed"`
	OldMode   string     `json:"oldMode" doc:"As git writes it"`
	Mode      string     `json:"mode"`
	Version   string     `json:"version" doc:"Changes with the file's new content or mode"`
	Generated bool       `json:"generated,omitempty" doc:"A lockfile, or linguist-generated by the target's attributes"`
	Viewed    bool       `json:"viewed,omitempty" doc:"The caller has ticked off this version"`
}

// FileDiff is some of the rows of a file's two versions, laid one against the other.
type FileDiff struct {
	DiffFile
	LinesAdded   int            `json:"linesAdded"`
	LinesRemoved int            `json:"linesRemoved"`
	OldSize      int64          `json:"oldSize"`
	Size         int64          `json:"size"`
	Binary       bool           `json:"binary,omitempty"`
	TooLarge     bool           `json:"tooLarge,omitempty" doc:"A version is over 256 MiB, and is not compared"`
	OldImage     bool           `json:"oldImage,omitempty" doc:"The old version can be read as an image"`
	Image        bool           `json:"image,omitempty" doc:"The new version can"`
	Rows         int            `json:"rows" doc:"How many rows the whole file has"`
	Lines        []DiffLine     `json:"lines"`
	NextRow      int            `json:"nextRow,omitempty" doc:"Where to go on, if the selected rows did not all fit"`
	Places       []CommentPlace `json:"places"`
	OldText      string         `json:"oldText,omitempty" doc:"The whole old version, up to 64 KiB, for a highlighter"`
	Text         string         `json:"text,omitempty" doc:"The whole new version, likewise"`
}

// DiffLine is one row of a FileDiff.
type DiffLine struct {
	Row       int    `json:"row" doc:"From 0"`
	Old       int    `json:"old,omitempty" doc:"Its number in the old version; absent for an added line"`
	New       int    `json:"new,omitempty" doc:"Its number in the new version; absent for a removed line"`
	Text      string `json:"text" doc:"Without the line feed. Bytes that are not UTF-8 are written as \\xNN"`
	Continued bool   `json:"continued,omitempty" doc:"It goes on from the row before, since a long line takes several"`
	NoNewline bool   `json:"noNewline,omitempty" doc:"The file ends here, with no line feed"`
}

// DiffImage is one version of a file that is an image.
type DiffImage struct {
	MediaType string `json:"mediaType"`
	Content   []byte `json:"content"`
}

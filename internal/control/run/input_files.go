package run

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// The limits on the documents and attachments that one run gets as files.
const (
	maxInputFiles = 100
	maxInputBytes = 256 << 20
	// maxInputStemBytes leaves room in a file's name for a number and an extension.
	maxInputStemBytes      = 200
	maxInputExtensionBytes = 16
	// briefPlanBytes is the size up to which a prompt has the plan's text, and not only the name of its file.
	briefPlanBytes = 64 << 10
)

// inputFile is a file that a run is given, with where its bytes are: in an asset, or in a revision of a document.
type inputFile struct {
	wire.Input
	AssetID    string `json:"assetId,omitempty"`
	DocumentID string `json:"documentId,omitempty"`
	RevisionID string `json:"revisionId,omitempty"`
}

// inputFiles is what a run gets of its issue's documents and attachments.
type inputFiles struct {
	given []inputFile
	// listing has a line for each given file, and leftOut counts those beyond the limits.
	listing []string
	leftOut int
	bytes   int64
	// plan is the text of the issue's plan, if it has that document.
	plan string
}

// inputFilesOf chooses the files for a run: the plan, the other documents, and then the attachments, until a limit is reached.
func inputFilesOf(ctx context.Context, q *db.Queries, issueID string) (files inputFiles, _ error) {
	documents, err := q.ListDocuments(ctx, issueID, "", control.Highest)
	if err != nil {
		return files, err
	}
	if at := slices.IndexFunc(documents, func(d db.Document) bool { return d.Key == issue.PlanKey }); at > 0 {
		documents[0], documents[at] = documents[at], documents[0]
	}
	for _, d := range documents {
		if !files.reserve(d.Size) {
			continue
		}
		revision, err := q.GetDocumentRevision(ctx, d.ID, d.RevisionID)
		if err != nil {
			return files, err
		}
		if d.Key == issue.PlanKey {
			files.plan = revision.Body
		}
		input := wire.Input{Path: "documents/" + d.Key + ".md", Size: int64(len(revision.Body)), SHA256: manifest.Digest([]byte(revision.Body))}
		files.add(inputFile{Input: input, DocumentID: d.ID, RevisionID: d.RevisionID}, d.Title)
	}
	attachments, err := q.ListInputAttachments(ctx, issueID)
	names := uniqueNames(attachments)
	for _, a := range attachments {
		if files.reserve(a.ByteSize) {
			input := wire.Input{Path: "attachments/" + names[a.ID], Size: a.ByteSize, SHA256: a.Sha256}
			files.add(inputFile{Input: input, AssetID: a.ID}, a.Title)
		}
	}
	return files, err
}

// reserve reports whether a file of this size is within the limits, and counts it either way.
func (f *inputFiles) reserve(size int64) bool {
	if len(f.given) == maxInputFiles || f.bytes+size > maxInputBytes {
		f.leftOut++
		return false
	}
	f.bytes += size
	return true
}

func (f *inputFiles) add(file inputFile, title string) {
	line := fmt.Sprintf("%s (%d bytes)", file.Path, file.Size)
	if title != "" && title != path.Base(file.Path) {
		line += ": " + stringx.Clip(strings.Join(strings.Fields(title), " "), maxInputStemBytes)
	}
	f.given, f.listing = append(f.given, file), append(f.listing, line)
}

// uniqueNames gives each attachment, by id, a file name that differs from the others in more than letter case. The oldest keeps
// its own name, so that a later attachment renames none that an agent knows.
func uniqueNames(attachments []db.Asset) map[string]string {
	names, taken, lastNumber := map[string]string{}, map[string]bool{}, map[string]int{}
	for _, a := range slices.SortedFunc(slices.Values(attachments), func(a, b db.Asset) int { return cmp.Compare(a.ID, b.ID) }) {
		safe := norm.NFC.String(asset.SafeName(a.Name))
		extension := path.Ext(safe)
		if len(extension) > maxInputExtensionBytes {
			extension = ""
		}
		stem := stringx.Clip(strings.TrimSuffix(safe, extension), maxInputStemBytes)
		name := stem + extension
		for taken[strings.ToLower(name)] {
			lastNumber[safe]++
			name = fmt.Sprintf("%s-%d%s", stem, lastNumber[safe]+1, extension)
		}
		names[a.ID], taken[strings.ToLower(name)] = name, true
	}
	return names
}

func describeInputs(files []inputFile) (inputs []wire.Input) {
	for _, file := range files {
		inputs = append(inputs, file.Input)
	}
	return inputs
}

// brief returns the prompt sections that name the files.
func (f inputFiles) brief() (sections []string) {
	if len(f.given) > 0 {
		sections = append(sections, "## Documents and attachments",
			"You can read these in the folder $BELAY_INPUTS, which is not part of your work:\n\n"+stringx.Fence(strings.Join(f.listing, "\n")))
	}
	if f.leftOut > 0 {
		sections = append(sections, fmt.Sprintf("%d more did not fit into the limits of %d files and %d MiB. "+
			"list_documents names every document, and search_api finds the operation that lists the attachments.",
			f.leftOut, maxInputFiles, maxInputBytes>>20))
	}
	return sections
}

// briefPlan returns the prompt sections with the issue's plan: its document, or else the report of its last planning run.
func briefPlan(ctx context.Context, q *db.Queries, row db.Run, document string) ([]string, error) {
	plan, whole := document, "Read all of it in $BELAY_INPUTS/documents/"+issue.PlanKey+".md first."
	if plan == "" {
		summary, err := q.GetLastPlanningSummary(ctx, row.IssueID)
		if summary == "" {
			return nil, ignoreMissing(err)
		}
		plan, whole = summary, "Read all of it among the comments first, with get_task_history."
	}
	sections := []string{"## The plan"}
	if row.WorkMode == enum.ModeStandard {
		sections = append(sections, "Carry it out, except where a person says otherwise. Your changes to files are kept.")
	}
	if len(plan) > briefPlanBytes {
		return append(sections, "It is too long to show here. "+whole), nil
	}
	return append(sections, stringx.Fence(plan)), nil
}

// ReadInput returns one chunk of a file that a running run was given.
func (s *Service) ReadInput(ctx context.Context, assets *asset.Service, request wire.Fetch) ([]byte, error) {
	row, err := s.Store.GetRun(ctx, request.RunID)
	if err != nil {
		return nil, err
	}
	if row.Status != enum.RunRunning {
		return nil, control.NotBound("the run has ended")
	}
	inputs, err := startInputsOf(ctx, s.Store.Queries, row)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(inputs.Files, func(file inputFile) bool { return file.Path == request.Input })
	if at < 0 || request.Offset < 0 {
		return nil, fault.New(fault.NotFound, "the run was given no such file")
	}
	file := inputs.Files[at]
	if file.AssetID != "" {
		stored, err := s.Store.GetAsset(ctx, file.AssetID)
		if err != nil {
			return nil, control.Found("attachment", err)
		}
		return assets.ReadChunk(ctx, stored, request.Offset)
	}
	revision, err := s.Store.GetDocumentRevision(ctx, file.DocumentID, file.RevisionID)
	rest := revision.Body[min(request.Offset, int64(len(revision.Body))):]
	return []byte(rest[:min(len(rest), wire.FileChunkBytes)]), control.Found("document", err)
}

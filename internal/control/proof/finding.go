package proof

import (
	"fmt"
	"strconv"
)

// Report is the outcome of a verification, which stops at the first thing that is wrong.
type Report struct {
	OK      bool     `json:"ok"`
	Finding *Finding `json:"finding,omitempty"`
	Checked Checked  `json:"checked"`
}

// Checked counts the things that passed verification.
type Checked struct {
	Companies   int64 `json:"companies"`
	Entries     int64 `json:"entries"`
	Unsigned    int64 `json:"unsigned" doc:"The entries after their company's newest checkpoint"`
	Checkpoints int64 `json:"checkpoints"`
	Blobs       int64 `json:"blobs"`
	Bundles     int64 `json:"bundles" doc:"Trees in the server's cache"`
}

// Finding is damage or tampering that a verification has found. It implements error because it ends the verification.
type Finding struct {
	Kind      string `json:"kind" enum:"entry,checkpoint,record,blob,bundle"`
	CompanyID string `json:"companyId,omitempty"`
	Subject   string `json:"subject" doc:"A seq, a digest or an id"`
	Message   string `json:"message"`
}

// The values of Finding.Kind.
const (
	kindEntry      = "entry"
	kindCheckpoint = "checkpoint"
	kindRecord     = "record"
	kindBlob       = "blob"
	kindBundle     = "bundle"
)

func (f *Finding) Error() string { return f.Message }

func newFinding(kind, subject, format string, args ...any) error {
	return &Finding{Kind: kind, Subject: subject, Message: fmt.Sprintf(format, args...)}
}

func wrongEntry(seq int64, format string, args ...any) error {
	return newFinding(kindEntry, strconv.FormatInt(seq, 10), "activity entry %d %s", seq, fmt.Sprintf(format, args...))
}

func wrongCheckpoint(seq int64, cause error) error {
	return newFinding(kindCheckpoint, strconv.FormatInt(seq, 10), "the stored checkpoint of entry %d is not valid: %v", seq, cause)
}

package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/wire"
)

// maxNamedFiles limits how many skipped files are listed by name for each reason.
const maxNamedFiles = 20

// toolFolders are never stored. They hold many files that are useless unless complete, and would use up the limits
// before the agent's own files.
var toolFolders = []string{".git", ".venv", "__pycache__", "node_modules"}

// The reasons for which a file is left out.
var (
	errFolderFull  = fmt.Errorf("over the limit of %d files and %d MiB for the folder", wire.MaxFolderFiles, wire.MaxFolderBytes>>20)
	errHoldsSecret = errors.New("holds one of this run's secrets")
	errToolFolder  = errors.New("a folder of a tool's own")
	errSpecialFile = errors.New("a symbolic link, or not a regular file")
	errBadFileName = fmt.Errorf("the path is not UTF-8, or is over %d bytes", wire.MaxFolderPathBytes)
	errUnreadable  = errors.New("cannot be read")
)

// saveFolder stores the plain folder's files with the issue, and reports the files that it had to skip. It is called
// after all the run's processes have ended.
func (r *run) saveFolder(stored wire.Folder) {
	scan := r.scanFolder(stored)
	for _, reason := range slices.Sorted(maps.Keys(scan.leftOut)) {
		names := scan.leftOut[reason]
		list := strings.Join(names[:min(len(names), maxNamedFiles)], ", ")
		if len(names) > maxNamedFiles {
			list += fmt.Sprintf(" and %d more", len(names)-maxNamedFiles)
		}
		r.recordError(fmt.Sprintf("not stored with the issue (%s), and only in %s: %s", reason, r.workspace.Dir, list))
	}
	files := slices.SortedFunc(maps.Values(scan.files), func(a, b wire.FolderFile) int { return strings.Compare(a.Path, b.Path) })
	if err := r.sendFolder(files, len(scan.leftOut) > 0); err != nil {
		if len(files) > 0 {
			r.recordError(fmt.Sprintf("not all files were stored with the issue: %v; they stay in %s", err, r.workspace.Dir))
		}
		return
	}
	if len(files) == 0 && len(stored.Files) == 0 {
		return
	}
	if err := r.writeFolderBase(wire.Folder{SavedBy: r.start.RunID, Files: files}); err != nil {
		r.log.Warn("could not note which files are stored, so the next run compares them all", "error", err)
	}
	r.status(fmt.Sprintf("files stored with the issue: %d; see belay issue attachments %s", len(files), r.start.Issue.Identifier))
}

func (r *run) recordError(line string) {
	r.events.record(wire.Event{Kind: wire.EventError, Text: []byte(line)})
}

// sendFolder asks the hub to store the files, and allows it to read them until it replies. Like a push, this requires
// that the run still holds its lease.
func (r *run) sendFolder(files []wire.FolderFile, incomplete bool) error {
	ctx, cancel := withGracePeriod(r.hub.closing, r.hub.timeouts.delivery)
	defer cancel()
	defer context.AfterFunc(r.leaseLost, cancel)()
	r.hub.savingFolders.Store(r.start.Lease, true)
	defer r.hub.savingFolders.Delete(r.start.Lease)
	err := r.leaseLost.Err()
	if err == nil {
		request := &wire.SaveFolder{Lease: r.start.Lease, Files: files, Incomplete: incomplete}
		_, err = r.hub.callWithRetry(ctx, wire.Message{SaveFolder: request})
	}
	switch {
	case err != nil && r.leaseLost.Err() != nil:
		return errors.New("the run's lease ended")
	case err != nil && ctx.Err() != nil:
		return errors.New("the runner was stopped")
	}
	return err
}

func (r *run) isSavingFolder() bool {
	_, saving := r.hub.savingFolders.Load(r.start.Lease)
	return saving
}

// folderScan is the result of scanFolder: the files to store and the paths that are skipped.
type folderScan struct {
	files map[string]wire.FolderFile
	bytes int64
	// leftOut maps a reason to the paths that were skipped for it.
	leftOut map[string][]string
}

func (s *folderScan) put(file wire.FolderFile) {
	s.bytes += file.Size - s.files[file.Path].Size
	s.files[file.Path] = file
}

func (s *folderScan) leaveOut(name string, reason error) {
	s.leftOut[reason.Error()] = append(s.leftOut[reason.Error()], name)
}

// scanFolder walks the folder breadth first, so that files near the root are preferred when a limit is reached. If a
// file's new version cannot be stored, its stored version is kept.
func (r *run) scanFolder(stored wire.Folder) *folderScan {
	scan := &folderScan{files: map[string]wire.FolderFile{}, leftOut: map[string][]string{}}
	for _, file := range stored.Files {
		info, err := os.Lstat(filepath.Join(r.workspace.Dir, file.Path))
		if err == nil && info.Mode().IsRegular() || errors.Is(err, fs.ErrPermission) {
			scan.put(file)
		}
	}
	for folders := []string{"."}; len(folders) > 0; folders = folders[1:] {
		entries, err := os.ReadDir(filepath.Join(r.workspace.Dir, folders[0]))
		if err != nil {
			scan.leaveOut(folders[0]+"/", errUnreadable)
		}
		for _, entry := range entries {
			switch name := path.Join(folders[0], entry.Name()); {
			case !wire.ValidFolderPath(name):
				scan.leaveOut(name, errBadFileName)
			case r.masker.String(name) != name:
				scan.leaveOut(name, errHoldsSecret)
			case entry.IsDir() && slices.Contains(toolFolders, entry.Name()):
				scan.leaveOut(name+"/", errToolFolder)
			case entry.IsDir():
				folders = append(folders, name)
			case !entry.Type().IsRegular():
				scan.leaveOut(name, errSpecialFile)
			default:
				if err := r.scanFile(scan, name); err != nil {
					scan.leaveOut(name, err)
				}
			}
		}
	}
	return scan
}

// scanFile adds a file to the scan, or returns the reason to leave it out.
func (r *run) scanFile(scan *folderScan, name string) error {
	earlier, stored := scan.files[name]
	if !stored && len(scan.files) >= wire.MaxFolderFiles {
		return errFolderFull
	}
	file, err := describeFile(r.workspace.Dir, name, wire.MaxFolderBytes-scan.bytes+earlier.Size)
	if err != nil || file.Same(earlier) {
		return err
	}
	content, err := openBeneath(r.workspace.Dir, name)
	if err != nil {
		return errUnreadable
	}
	defer content.Close()
	switch found, err := r.masker.Finds(content); {
	case found:
		return errHoldsSecret
	case err != nil:
		return errUnreadable
	}
	scan.put(file)
	return nil
}

// describeFile hashes a regular file of at most maxBytes, and follows no link.
func describeFile(dir, name string, maxBytes int64) (wire.FolderFile, error) {
	content, err := openBeneath(dir, name)
	if err != nil {
		return wire.FolderFile{}, errUnreadable
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return wire.FolderFile{}, errUnreadable
	}
	if info.Size() > maxBytes {
		return wire.FolderFile{}, errFolderFull
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, content, info.Size()); err != nil {
		return wire.FolderFile{}, errUnreadable
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	return wire.FolderFile{Path: name, Size: info.Size(), SHA256: digest, Executable: info.Mode()&0o100 != 0}, nil
}

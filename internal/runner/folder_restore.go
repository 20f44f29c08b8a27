package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/wire"
)

// downloadName is the temporary file that a download is written to before it is renamed into place.
const downloadName = ".belay-download"

// syncPlainFolder brings the folder of an issue with no repository up to date with the copy that the server stores,
// and has it saved when the run ends. It does nothing for a clone. The workspace must be open, with no process in it.
func (r *run) syncPlainFolder() error {
	if r.workspace.Branch != "" {
		return nil
	}
	reply, err := r.hub.callWithRetry(r.ctx, wire.Message{ListFolder: &wire.ListFolder{Lease: r.start.Lease}})
	if fault.Is(err, fault.Invalid) {
		r.status("the server is too old to store the files of an issue with no repository; they stay in " + r.workspace.Dir)
		return nil
	}
	if err != nil {
		return fmt.Errorf("ask the server for the issue's files: %w", err)
	}
	var stored wire.Folder
	if reply.Folder != nil {
		stored = *reply.Folder
	}
	// Return before the save is registered: saving a partly restored folder would delete the other files from the server.
	if err := r.restoreFolder(stored); err != nil {
		return fmt.Errorf("restore the issue's files: %w", err)
	}
	r.cleanUps = append(r.cleanUps, func() { r.saveFolder(stored) })
	return nil
}

// restoreFolder applies the changes that other runners have stored since this runner last synced the folder. Local
// changes that were never saved are kept. If both sides changed a file, the stored version wins and the local one is
// renamed.
func (r *run) restoreFolder(stored wire.Folder) error {
	if stored.SavedBy == "" {
		return nil
	}
	base, err := r.readFolderBase()
	if err != nil || stored.SavedBy <= base.SavedBy {
		return err
	}
	root, err := os.OpenRoot(r.workspace.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	before, after := filesByPath(base.Files), filesByPath(stored.Files)
	for _, file := range base.Files {
		if _, kept := after[file.Path]; !kept && r.folderHasFile(file) {
			if err := root.Remove(file.Path); err != nil {
				return err
			}
		}
	}
	restored := 0
	for _, file := range stored.Files {
		if file.Same(before[file.Path]) || r.folderHasFile(file) {
			continue
		}
		if err := r.restoreFile(root, file, before[file.Path]); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		restored++
	}
	if restored > 0 {
		r.workspace.Notes = append(r.workspace.Notes, "Belay restored the files that earlier runs stored with the task.")
		r.status(fmt.Sprintf("restored %d of the issue's files from the server", restored))
	}
	return r.writeFolderBase(stored)
}

func filesByPath(files []wire.FolderFile) map[string]wire.FolderFile {
	byPath := make(map[string]wire.FolderFile, len(files))
	for _, file := range files {
		byPath[file.Path] = file
	}
	return byPath
}

// folderHasFile reports whether the local folder has the file with the same content and mode.
func (r *run) folderHasFile(file wire.FolderFile) bool {
	local, err := describeFile(r.workspace.Dir, file.Path, file.Size)
	return err == nil && local.Same(file)
}

// restoreFile downloads a file and moves it into place. earlier is its version at the last sync, or the zero value for
// a new file. Anything else found at the path is renamed rather than overwritten.
func (r *run) restoreFile(root *os.Root, file, earlier wire.FolderFile) error {
	if !wire.ValidFolderPath(file.Path) {
		return errors.New("the server sent a path that is not valid")
	}
	if err := root.RemoveAll(downloadName); err != nil {
		return err
	}
	defer func() { _ = root.Remove(downloadName) }() // it is there only after a failure
	if err := r.download(root, file); err != nil {
		return err
	}
	if earlier.Path == "" || !r.folderHasFile(earlier) {
		if err := r.clearPath(root, file.Path); err != nil {
			return err
		}
	}
	if err := root.MkdirAll(path.Dir(file.Path), 0o755); err != nil {
		return err
	}
	return root.Rename(downloadName, file.Path)
}

func (r *run) download(root *os.Root, file wire.FolderFile) error {
	mode := fs.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	to, err := root.OpenFile(downloadName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	from := &fetcher{ctx: r.ctx, hub: r.hub, next: wire.Fetch{Lease: r.start.Lease, AssetID: file.AssetID}}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, file.Size))
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != file.SHA256 {
		return fmt.Errorf("the server's copy is damaged; restore it, or go on without it: belay asset rm %s", file.AssetID)
	}
	return nil
}

// clearPath makes room for a file at name. It renames whatever is there, or any non-folder in the place of one of its
// parent folders, and tells the agent.
func (r *run) clearPath(root *os.Root, name string) error {
	parts := strings.Split(name, "/")
	for i := range parts {
		at := path.Join(parts[:i+1]...)
		info, err := root.Lstat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case info.IsDir() && at != name:
			continue
		case info.IsDir() && root.Remove(at) == nil:
			return nil // it was empty
		}
		aside := at + ".conflict-" + r.start.RunID[max(len(r.start.RunID)-8, 0):]
		note := fmt.Sprintf("%s was changed both on this runner and on another; this runner's version is now %s", at, aside)
		r.workspace.Notes = append(r.workspace.Notes, note)
		r.status(note)
		return root.Rename(at, aside)
	}
	return nil
}

// folderBasePath is the file that holds the base: the list of files at the last sync with the server. It is next to the
// folder, where the agent cannot write.
func (r *run) folderBasePath() string { return r.workspace.Dir + ".json" }

// readFolderBase reads the base. If the folder is empty it assumes that the files were lost rather than deleted, and
// discards the base so that they are all restored.
func (r *run) readFolderBase() (wire.Folder, error) {
	entries, err := os.ReadDir(r.workspace.Dir)
	if err != nil {
		return wire.Folder{}, err
	}
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != downloadName }) {
		return wire.Folder{}, os.RemoveAll(r.folderBasePath())
	}
	var base wire.Folder
	if data, err := os.ReadFile(r.folderBasePath()); err == nil && json.Unmarshal(data, &base) == nil {
		return base, nil
	}
	// Without a base, every file is compared with the stored one, and none is overwritten or deleted.
	return wire.Folder{}, nil
}

func (r *run) writeFolderBase(base wire.Folder) error {
	return os.WriteFile(r.folderBasePath(), jsonx.Bytes(base), 0o600)
}

package cli

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"mime/multipart"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/source"
)

// sendImport asks the server to import skills. For a local source, it sends just the path if the server is on this machine,
// and otherwise uploads the files.
func (s *session) sendImport(ctx context.Context, request skill.ImportRequest) (imported skill.Imported, err error) {
	to, err := inCompany(ctx, s, route.ImportSkills)
	if err != nil {
		return imported, err
	}
	progress := s.app.showProgress("Importing " + source.WithoutCredentials(request.Source))
	if s.home != "" || source.IsAddress(request.Source) || request.Ref != "" {
		imported, err = client.Send(ctx, s.Client, to, request)
	} else {
		imported, err = s.uploadSkills(ctx, to, request, progress)
	}
	progress.end()
	// The error's message has only the first failure; the rest are in its details.
	var refused skill.Imported
	if refusal, ok := errors.AsType[*fault.Error](err); ok && json.Unmarshal(refusal.Details, &refused) == nil && len(refused.Errors) > 1 {
		s.app.printFindings(refused.Warnings, refused.Errors)
		err = importFailure(refused.Errors)
	}
	return imported, err
}

func (s *session) uploadSkills(
	ctx context.Context, to route.Request[skill.ImportRequest, skill.Imported], request skill.ImportRequest, progress io.Writer,
) (skill.Imported, error) {
	body, pipe := io.Pipe()
	form := multipart.NewWriter(io.MultiWriter(pipe, progress))
	written := make(chan error, 1)
	go func() {
		err := writeImportForm(form, request)
		_ = pipe.CloseWithError(err)
		written <- err
	}()
	imported, err := client.Upload(ctx, s.Client, to, form.FormDataContentType(), body)
	_ = body.Close()
	if failure, local := errors.AsType[*fs.PathError](<-written); local && err != nil {
		err = fault.New(fault.Invalid, "cannot read %s: %w; check the path, and that you may read it", failure.Path, failure.Err)
	}
	return imported, err
}

func writeImportForm(form *multipart.Writer, request skill.ImportRequest) error {
	for name, value := range map[string]string{
		"as": request.As, "key": request.Key, "keepOthers": jsonx.Encode(request.KeepOthers),
		"unsaved": jsonx.Encode(ptr.NonZero(request.Unsaved)),
		"paths":   jsonx.Encode(request.Paths), "files": jsonx.Encode(request.Files),
	} {
		if value == "" || value == "null" && name != "key" {
			continue
		}
		if err := form.WriteField(name, value); err != nil {
			return err
		}
	}
	part, err := form.CreateFormFile("file", filepath.Base(request.Source))
	if err == nil {
		err = packSkills(part, request.Source)
	}
	if err != nil {
		return err
	}
	return form.Close()
}

// packSkills writes the source at location to w. An archive is copied unchanged, and a folder or a Markdown file is packed
// as a tar.gz.
func packSkills(w io.Writer, location string) error {
	info, err := os.Stat(location)
	if err != nil {
		return err
	}
	if !info.IsDir() && !strings.EqualFold(filepath.Ext(location), ".md") {
		return copyFile(w, location)
	}
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	if info.IsDir() {
		err = packFolder(archive, location)
	} else {
		err = packEntry(archive, source.EntryName, location, info)
	}
	return errors.Join(err, archive.Close(), zipped.Close())
}

// packFolder adds a folder to the archive. It stores symbolic links as links, which the server validates.
func packFolder(archive *tar.Writer, dir string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(at string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch leftOut := at != "." && source.IsIgnored(entry); {
		case leftOut && entry.IsDir():
			return fs.SkipDir
		case leftOut:
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Mode()&fs.ModeSocket != 0 { // tar cannot store a socket
			return err
		}
		return packEntry(archive, path.Join(filepath.Base(dir), at), filepath.Join(dir, at), info)
	})
}

func packEntry(archive *tar.Writer, name, location string, info fs.FileInfo) error {
	target, _ := os.Readlink(location) // empty unless it is a link
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return copyFile(archive, location)
}

func copyFile(w io.Writer, location string) error {
	file, err := os.Open(location)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// Package home manages the files and locks in BELAY_HOME through which commands find the server on their machine.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The files and folders of a home.
const (
	DatabaseFile      = "belay.db"
	OperatorTokenFile = "operator.token"
	MasterKeyFile     = "master.key"
	IDFile            = "home.id"
	RunnerIDFile      = "runner.id"
	PortFile          = "server.port"
	LogFile           = "server.log"
	BlobsDir          = "blobs"
	ConnectorsDir     = "connectors"
	BundlesDir        = "bundles"
)

// Home is the absolute path of BELAY_HOME.
type Home string

// Open creates the folder if it is missing, and makes it accessible only to its owner.
func Open(dir string) (Home, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use BELAY_HOME: %w; set it to a folder of your own", err)
	}
	return Home(dir), nil
}

// Path is the path of a file in the home.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// Read returns a one-line file's text.
func (h Home) Read(name string) (string, error) {
	data, err := os.ReadFile(h.Path(name))
	return strings.TrimSpace(string(data)), err
}

// ReadOrCreate returns the text of a one-line file. If the file is missing or empty, it first writes the result of create to
// it. The caller holds the lock from LockServer or LockRunner.
func (h Home) ReadOrCreate(name string, create func() string) (string, error) {
	text, err := h.Read(name)
	if text != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	text = create()
	return text, h.write(name, []byte(text+"\n"))
}

// write replaces a file atomically and durably. Only the owner can read it.
func (h Home) write(name string, data []byte) error {
	file, err := os.OpenFile(h.Path(name+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), h.Path(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(h))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

package codex

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// maxLoginBytes limits the size of a login file, and of a refresh request or response.
const maxLoginBytes = 64 << 10

// tokens are the OAuth tokens. The field names are the same in a login file, a refresh request and its response.
type tokens struct {
	ID      string `json:"id_token,omitempty"`
	Access  string `json:"access_token,omitempty"`
	Refresh string `json:"refresh_token,omitempty"`
}

// loginFile is an auth.json, with the fields that Belay does not know kept as they are.
type loginFile struct {
	tokens              tokens
	fields, tokenFields map[string]json.RawMessage
}

// readLoginFile reads auth.json. It accepts only a regular file, since agents can write to the folder.
func readLoginFile(dir *os.Root) (login loginFile, err error) {
	if info, err := dir.Lstat(loginName); err != nil {
		return login, err
	} else if !info.Mode().IsRegular() {
		return login, errors.New(loginName + " is not a regular file")
	}
	file, err := dir.OpenFile(loginName, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return login, err
	}
	defer file.Close()
	if json.NewDecoder(io.LimitReader(file, maxLoginBytes)).Decode(&login.fields) != nil ||
		json.Unmarshal(login.fields["tokens"], &login.tokenFields) != nil ||
		json.Unmarshal(login.fields["tokens"], &login.tokens) != nil || login.tokens.Refresh == "" {
		return login, errors.New(loginName + " holds no refresh token")
	}
	return login, nil
}

// refreshed returns the file's content with the new tokens. Tokens that the vendor's response omits keep their old values.
func (l loginFile) refreshed(fresh tokens) []byte {
	l.tokenFields["id_token"] = encode(cmp.Or(fresh.ID, l.tokens.ID))
	l.tokenFields["access_token"] = encode(cmp.Or(fresh.Access, l.tokens.Access))
	l.tokenFields["refresh_token"] = encode(cmp.Or(fresh.Refresh, l.tokens.Refresh))
	l.fields["tokens"], l.fields["last_refresh"] = encode(l.tokenFields), encode(time.Now().UTC())
	return encode(l.fields)
}

// loginDraft is a temporary file that will replace the login file. It is created and its disk space reserved before the
// single-use refresh token is sent, so that a full disk cannot lose the new tokens.
type loginDraft struct {
	dir  *os.Root
	name string
	file *os.File
}

func newLoginDraft(dir *os.Root) (*loginDraft, error) {
	name := "." + loginName + "-" + rand.Text()
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	draft := &loginDraft{dir: dir, name: name, file: file}
	if _, err := file.Write(make([]byte, maxLoginBytes)); err != nil {
		draft.discard()
		return nil, err
	}
	return draft, nil
}

// commit writes content to the draft and atomically renames it to the login file.
func (d *loginDraft) commit(content []byte) error {
	if _, err := d.file.WriteAt(content, 0); err != nil {
		return err
	}
	if err := d.file.Truncate(int64(len(content))); err != nil {
		return err
	}
	if err := d.file.Sync(); err != nil {
		return fmt.Errorf("sync %s: %w", d.name, err)
	}
	return d.dir.Rename(d.name, loginName)
}

// discard closes the draft, and removes it unless it was committed.
func (d *loginDraft) discard() {
	_ = d.file.Close()
	_ = d.dir.Remove(d.name)
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // strings, times and valid JSON always encode
	return text
}

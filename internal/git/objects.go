package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
)

// The modes that git prints for tree entries that are not regular files.
const (
	ModeAbsent    = "000000"
	ModeSymlink   = "120000"
	ModeSubmodule = "160000"
)

// Change is a path that differs between trees.
type Change struct {
	Path string
	// OldMode and Mode are the modes before and after. For a merge, OldMode is the mode in the first parent.
	OldMode, Mode string
	ID            string
}

// ParseChanges reads the output of diff-tree -r -z --no-renames, with or without -c.
func ParseChanges(output string) (changes []Change) {
	fields := Split(output)
	for i := 0; i+1 < len(fields); i += 2 {
		// A colon for each parent, then the modes, the ids and the status.
		words := strings.Fields(strings.TrimLeft(fields[i], ":"))
		sides := len(words) / 2
		if sides < 2 {
			continue
		}
		changes = append(changes, Change{Path: fields[i+1], OldMode: words[0], Mode: words[sides-1], ID: words[2*sides-1]})
	}
	return changes
}

// Changes lists what differs between two commits or trees.
func (r Repo) Changes(ctx context.Context, from, to string) ([]Change, error) {
	output, err := r.Output(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	return ParseChanges(output), err
}

// Object is an object's metadata, as printed by cat-file --batch-check.
type Object struct {
	ID, Type string
	Size     int64
}

func parseObject(header string) (o Object, found bool) {
	_, err := fmt.Sscan(header, &o.ID, &o.Type, &o.Size)
	return o, err == nil && IsID(o.ID)
}

// Objects looks up ids, and leaves out those that the repository lacks.
func (r Repo) Objects(ctx context.Context, ids []string) (map[string]Object, error) {
	objects := map[string]Object{}
	if len(ids) == 0 {
		return objects, nil
	}
	output, err := r.Input(ctx, Revisions(ids, nil), "cat-file", "--batch-check")
	for line := range strings.Lines(output) {
		if object, found := parseObject(line); found {
			objects[object.ID] = object
		}
	}
	return objects, err
}

// ReadObjects calls read with the content of each object, and skips ids that the repository lacks. read does not have
// to consume all the content.
func (r Repo) ReadObjects(ctx context.Context, ids []string, read func(Object, io.Reader) error) error {
	if len(ids) == 0 {
		return nil
	}
	output, input := io.Pipe()
	defer output.Close()
	go func() {
		input.CloseWithError(r.Stream(ctx, strings.NewReader(Revisions(ids, nil)), input, "cat-file", "--batch"))
	}()
	for batch := bufio.NewReader(output); ; {
		header, err := batch.ReadString('\n')
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		object, found := parseObject(header)
		if !found {
			continue
		}
		content := &io.LimitedReader{R: batch, N: object.Size}
		if err := read(object, content); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, batch, content.N+1); err != nil {
			return err
		}
	}
}

// Config maps git settings to their values. If a key is set more than once, the last value wins.
type Config map[string]string

// Config reads the effective settings, or only those of the source selected by options such as --blob.
func (r Repo) Config(ctx context.Context, options ...string) (Config, error) {
	output, err := r.Output(ctx, append([]string{"config", "--list", "-z"}, options...)...)
	config := Config{}
	for _, entry := range Split(output) {
		key, value, valued := strings.Cut(entry, "\n")
		if !valued {
			value = "true"
		}
		config[key] = value
	}
	return config, err
}

// Bool reads a setting as git does.
func (c Config) Bool(key string) bool {
	switch strings.ToLower(c[key]) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

// Refs maps each ref under the prefixes to its object, or to the ref that it points to.
func (r Repo) Refs(ctx context.Context, prefixes ...string) (map[string]string, error) {
	listing, err := r.Output(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(symref)"}, prefixes...)...)
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimRight(line, " \n"), " ")
		refs[fields[0]] = fields[len(fields)-1]
	}
	return refs, err
}

// SetRefs points each ref at the given object id, or deletes the ref if the id is empty.
func (r Repo) SetRefs(ctx context.Context, refs map[string]string) error {
	// Deletions run first, in their own transaction, because a ref named a prevents the creation of a/b.
	var deletions, updates strings.Builder
	for name, id := range refs {
		if id == "" {
			fmt.Fprintf(&deletions, "delete %s\n", name)
		} else {
			fmt.Fprintf(&updates, "update %s %s\n", name, id)
		}
	}
	for _, commands := range []string{deletions.String(), updates.String()} {
		if commands == "" {
			continue
		}
		if _, err := r.Input(ctx, commands, "update-ref", "--no-deref", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// Identity is a commit's author or committer.
type Identity struct{ Name, Email string }

func (i Identity) String() string { return i.Name + " <" + i.Email + ">" }

// AsAuthor returns the environment variables that make git use the identity as the author.
func (i Identity) AsAuthor() []string {
	return []string{"GIT_AUTHOR_NAME=" + i.Name, "GIT_AUTHOR_EMAIL=" + i.Email}
}

// AsCommitter is AsAuthor for the committer.
func (i Identity) AsCommitter() []string {
	return []string{"GIT_COMMITTER_NAME=" + i.Name, "GIT_COMMITTER_EMAIL=" + i.Email}
}

// NewIdentity strips the characters that git would strip from a name and an address. If that leaves the name empty,
// fallback is used.
func NewIdentity(name, email, fallback string) Identity {
	clean := func(text string) string {
		text = strings.Join(strings.Fields(strings.NewReplacer("<", "", ">", "").Replace(text)), " ")
		return strings.Trim(text, ` ,:;"\'`)
	}
	if strings.Trim(clean(name), ". ") == "" {
		name = fallback
	}
	return Identity{clean(name), clean(email)}
}

// User returns the author set in the repository's git config. An identity that git guesses from the host name does not count.
func (r Repo) User(ctx context.Context) (user Identity, found bool) {
	ident, err := r.WithConfig("user.useConfigOnly=true").Output(ctx, "var", "GIT_AUTHOR_IDENT")
	name, rest, _ := strings.Cut(ident, " <")
	email, _, _ := strings.Cut(rest, ">")
	return Identity{name, email}, err == nil
}

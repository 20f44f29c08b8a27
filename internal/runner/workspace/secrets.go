package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/mask"
)

// minSecretLength is the length below which secrets are not searched for. A placeholder key such as "test" would
// otherwise block every push.
const minSecretLength = 6

const secretProblem = "A commit on this branch that is not pushed yet holds a secret. " +
	"The branch is held back until its unpushed commits are rewritten without it."

// heldSecretsFile returns the path of the file that stores HeldSecrets. It is next to the clone, outside the agent's
// sandbox, and contains only secrets that are in the clone's commits anyway.
func heldSecretsFile(home, issueID string) string {
	return filepath.Join(folderOf(home, issueID), "held-secrets")
}

// HeldSecrets returns the secrets that were found in the issue's unpushed commits. Every later run must mask them and
// search for them, even if it is for another agent.
func HeldSecrets(home, issueID string) []string {
	text, _ := os.ReadFile(heldSecretsFile(home, issueID)) // most issues have none
	return git.Split(string(text))
}

// GuardSecrets adds to the secrets that must not be pushed. It is for those that appeared during the run, such as a
// refreshed login token.
func (w *Workspace) GuardSecrets(secrets []string) {
	if w.Repository != nil {
		w.spec.Secrets = distinct(slices.Concat(w.spec.Secrets, secrets)...)
	}
}

// unpushedObjects lists the git objects that a push would send.
func (w *Workspace) unpushedObjects(ctx context.Context) ([]string, error) {
	b := w.branch
	if b.local == b.base || b.local == b.remote {
		return nil, nil
	}
	return w.mirror.newObjects(ctx, b.local, append(w.mirror.sourceTips(), b.base, b.published))
}

// holdsSecret reports whether a push would leak a secret. It searches the unpushed commit messages, file names, file
// versions and LFS objects, and records the secrets that it finds in heldSecretsFile.
func (w *Workspace) holdsSecret(ctx context.Context) (bool, error) {
	objects, err := w.unpushedObjects(ctx)
	if err != nil || len(objects) == 0 {
		return false, err
	}
	known := HeldSecrets(w.spec.Home, w.spec.Issue.ID)
	secrets := slices.DeleteFunc(slices.Concat(w.spec.Secrets, known), func(s string) bool { return len(s) < minSecretLength })
	if found, err := w.mirror.search(ctx, objects, secrets); err != nil || !found {
		return false, err
	}
	for _, secret := range secrets {
		if found, err := w.mirror.search(ctx, objects, []string{secret}); err != nil {
			return true, err
		} else if found && !slices.Contains(known, secret) {
			known = append(known, secret)
		}
	}
	return true, os.WriteFile(heldSecretsFile(w.spec.Home, w.spec.Issue.ID), []byte(git.Join(known)), 0o600)
}

func (m *mirror) search(ctx context.Context, objects, secrets []string) (found bool, err error) {
	masker := mask.New(secrets...)
	scan := func(content io.Reader) (err error) {
		if !found {
			found, err = masker.Finds(content)
		}
		return err
	}
	err = m.ReadObjects(ctx, objects, func(_ git.Object, content io.Reader) error { return scan(content) })
	var oids []string
	if err == nil && exists(string(m.lfsStore())) {
		oids, err = m.lfsObjectsIn(ctx, objects)
	}
	for _, oid := range oids {
		file, openErr := os.Open(m.lfsStore().path(oid))
		if openErr == nil {
			err = errors.Join(err, scan(file), file.Close())
		} else if !errors.Is(openErr, fs.ErrNotExist) {
			err = errors.Join(err, openErr)
		}
	}
	if err != nil {
		return false, fmt.Errorf("search the branch for secrets: %w", err)
	}
	return found, nil
}

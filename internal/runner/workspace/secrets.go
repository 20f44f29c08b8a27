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

// minSecretLength keeps a placeholder key such as "test" from holding back every branch.
const minSecretLength = 6

const secretProblem = "A commit on this branch that is not pushed yet holds a secret. " +
	"The branch is held back until its unpushed commits are rewritten without it."

// heldSecretsFile lies beside the clone, where no agent can reach. It has only secrets that the clone's commits hold anyway.
func heldSecretsFile(home, issueID string) string {
	return filepath.Join(folderOf(home, issueID), "held-secrets")
}

// HeldSecrets are those that have held the issue's branch back. Every later run must know them, whichever agent it is for.
func HeldSecrets(home, issueID string) []string {
	text, _ := os.ReadFile(heldSecretsFile(home, issueID)) // most issues have none
	return git.Split(string(text))
}

// GuardSecrets adds secrets that the run has come by since it started, such as a refreshed login.
func (w *Workspace) GuardSecrets(secrets []string) {
	if w.Repository != nil {
		w.spec.Secrets = distinct(slices.Concat(w.spec.Secrets, secrets)...)
	}
}

// unpushedObjects lists all that a push would send.
func (w *Workspace) unpushedObjects(ctx context.Context) ([]string, error) {
	b := w.branch
	if b.kept == b.base || b.kept == b.remote {
		return nil, nil
	}
	return w.mirror.newObjects(ctx, b.kept, append(w.mirror.sourceTips(), b.base, b.published))
}

// holdsSecret searches the unpushed messages, file names, every version of every file, and their LFS objects.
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
	look := func(content io.Reader) (err error) {
		if !found {
			found, err = masker.Finds(content)
		}
		return err
	}
	err = m.ReadObjects(ctx, objects, func(_ git.Object, content io.Reader) error { return look(content) })
	var oids []string
	if err == nil && exists(string(m.lfsStore())) {
		oids, err = m.lfsObjectsIn(ctx, objects)
	}
	for _, oid := range oids {
		file, unopened := os.Open(m.lfsStore().path(oid))
		if unopened == nil {
			err = errors.Join(err, look(file), file.Close())
		} else if !errors.Is(unopened, fs.ErrNotExist) {
			err = errors.Join(err, unopened)
		}
	}
	if err != nil {
		return false, fmt.Errorf("search the branch for secrets: %w", err)
	}
	return found, nil
}

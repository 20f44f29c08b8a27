package secret

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// maxSuggestions is how many similar keys a refusal names.
const maxSuggestions = 5

// Require refuses a reference to a secret that the company does not have, and names the keys that are like it. keys are the
// references after a change, and before are those from before it. Those pass, so a deleted secret blocks no other change.
func Require(ctx context.Context, q *db.Queries, companyID string, keys, before []string) error {
	for _, key := range slices.Sorted(slices.Values(keys)) {
		if key == "" || slices.Contains(before, key) {
			continue
		}
		if _, err := q.GetSecretByKey(ctx, companyID, key); store.IsNoRows(err) {
			return missing(ctx, q, companyID, key)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// missing returns the refusal. It quotes the key only if that has the form of a name, since people do give a value by mistake.
func missing(ctx context.Context, q *db.Queries, companyID, key string) error {
	stored, err := q.ListSecrets(ctx, companyID, "", control.Highest)
	if err != nil {
		return err
	}
	var similar []string
	for _, row := range stored {
		have, want := strings.ToUpper(row.Key), strings.ToUpper(key)
		if len(similar) < maxSuggestions && (strings.Contains(have, want) || strings.HasPrefix(want, have)) {
			similar = append(similar, row.Key)
		}
	}
	what := "the secret that is named"
	if plainKey.MatchString(key) {
		what = "the secret " + key
	}
	if len(similar) == 0 {
		return fault.New(fault.Invalid, "%s does not exist; add it first with `belay secret add`, or see `belay secret list`", what)
	}
	return fault.New(fault.Invalid, "%s does not exist, but there is %s; name that, as in --secret NAME=%s, or run `belay secret add` first",
		what, strings.Join(similar, " and "), similar[0])
}

// plainKey matches the usual keys, and not the long random part of a vendor's key.
var plainKey = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9]{0,19}([_.-][A-Za-z0-9]{1,19}){0,7}$`)

package mask_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/mask"
)

func TestSecretsAreMaskedInEverySpelling(t *testing.T) {
	masker := mask.New("s3cret\n", `a"b<c d`, "abcdef", "defghi", "", "no")
	for text, want := range map[string]string{
		"key=s3cret;s3cret":  "key=[masked];[masked]",
		`"a\"b<c d"`:         `"[masked]"`,
		`"a\"b\u003cc d"`:    `"[masked]"`,
		"?k=a%22b%3Cc+d":     "?k=[masked]",
		"-abcdefghi-":        "-[masked]-",
		"no secret in s3cre": "no secret in s3cre",
	} {
		if got := masker.String(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestJSONStaysValidWhenMasked(t *testing.T) {
	got := mask.New("123456", "nope").JSON([]byte(`{"a":"\u003123456 \"q\"","n":123456,"b":"\nope\\"}`))
	if want := `{"a":"[masked] \"q\"","n":123456,"b":"\nope\\"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStreamIsMaskedHoweverItIsCut(t *testing.T) {
	letters := rapid.SampledFrom([]rune("abé"))
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringOfN(letters, 4, 6, -1), 1, 3).Draw(t, "secrets")
		text := strings.Join(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(secrets), rapid.StringOf(letters))).Draw(t, "text"), "")
		masker := mask.New(secrets...)
		stream := masker.Stream()
		var got []byte
		for rest := text; rest != ""; {
			size := rapid.IntRange(1, min(len(rest), 7)).Draw(t, "size")
			shown := stream.Next([]byte(rest[:size]))
			if !utf8.Valid(shown) {
				t.Fatalf("%q splits a character", shown)
			}
			got, rest = append(got, shown...), rest[size:]
		}
		got = append(got, stream.Flush()...)
		if want := masker.String(text); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		for _, secret := range secrets {
			if strings.Contains(strings.ReplaceAll(string(got), mask.Marker, "#"), secret) {
				t.Fatalf("%q shows %q", got, secret)
			}
		}
	})
}

func TestStreamHoldsBackOnlyWhatMayBecomeASecret(t *testing.T) {
	stream := mask.New("s3cret").Stream()
	for _, step := range [][2]string{{"working", "working"}, {" on s3c", " on "}, {"ond", "s3cond"}} {
		if got := string(stream.Next([]byte(step[0]))); got != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], got, step[1])
		}
	}
}

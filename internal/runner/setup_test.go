package runner

import (
	"slices"
	"strings"
	"testing"
)

func TestTheSetupIsDerivedFromTheLockfiles(t *testing.T) {
	t.Parallel()
	const (
		npm, pnpm = "npm ci --no-audit --no-fund", "CI=true pnpm install --frozen-lockfile"
		yarn, bun = "yarn install --frozen-lockfile", "bun install --frozen-lockfile"
	)
	type files = map[string]string
	for name, test := range map[string]struct {
		files                 files
		absent, want, missing string
	}{
		"no lockfile":      {files: files{"package.json": "{}", "go.mod": "", "Cargo.toml": "", "pyproject.toml": "", "Gemfile": ""}},
		"npm":              {files: files{"package-lock.json": ""}, want: npm},
		"npm's shrinkwrap": {files: files{"npm-shrinkwrap.json": "", "package-lock.json": ""}, want: npm},
		"pnpm":             {files: files{"pnpm-lock.yaml": ""}, want: pnpm},
		"yarn 1":           {files: files{"yarn.lock": "# yarn lockfile v1\n"}, want: yarn},
		"a later Yarn":     {files: files{"yarn.lock": "__metadata:\n  version: 8\n"}, want: "yarn install --immutable"},
		"bun":              {files: files{"bun.lock": ""}, want: bun},
		"bun's old format": {files: files{"bun.lockb": ""}, want: bun},
		"Go":               {files: files{"go.sum": ""}, want: "go mod download"},
		"vendored Go":      {files: files{"go.sum": "", "vendor/modules.txt": ""}},
		"Cargo":            {files: files{"Cargo.lock": ""}, want: "cargo fetch --locked"},
		"uv":               {files: files{"uv.lock": ""}, want: "uv sync --locked"},
		"Poetry":           {files: files{"poetry.lock": ""}, want: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"},
		"Bundler":          {files: files{"Gemfile.lock": ""}, want: "BUNDLE_FROZEN=true bundle install"},

		"one installer for each ecosystem": {
			files: files{"package-lock.json": "", "pnpm-lock.yaml": "", "go.sum": "", "poetry.lock": "", "uv.lock": ""},
			want:  pnpm + " && go mod download && uv sync --locked",
		},
		"the manifest chooses between lockfiles": {
			files: files{"package.json": "{\n  \"packageManager\" : \"npm@10.9.0\"\n}", "pnpm-lock.yaml": "", "package-lock.json": ""},
			want:  npm,
		},
		"the manifest's choice has no lockfile": {
			files: files{"package.json": `{"packageManager": "pnpm@10.0.0"}`, "package-lock.json": "", "go.sum": ""},
			want:  "go mod download",
		},
		"a missing program is named, and not replaced": {
			files:  files{"pnpm-lock.yaml": "", "package-lock.json": "", "go.sum": "", "Cargo.lock": ""},
			absent: "pnpm cargo", want: "go mod download", missing: "pnpm (for pnpm-lock.yaml), cargo (for Cargo.lock)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			read := func(name string) (string, bool) {
				text, found := test.files[name]
				return text, found
			}
			installed := func(program string) bool { return !slices.Contains(strings.Fields(test.absent), program) }
			command, missing := deriveSetup(read, installed)
			if named := strings.Join(missing, ", "); command != test.want || named != test.missing {
				t.Errorf("got %q with %q missing, want %q with %q missing", command, named, test.want, test.missing)
			}
		})
	}
}

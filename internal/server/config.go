package server

import (
	"context"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/retention"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner"
)

// DefaultAddr is where belay serve listens unless told otherwise.
const DefaultAddr = "127.0.0.1:7410"

// Config is a server's settings.
type Config struct {
	Home    home.Home
	Addr    string
	Version string
	Log     *slog.Logger
	// Clock, if set, replaces time.Now for routines and periodic checkpoints.
	Clock func() time.Time

	NoRunner bool
	// LocalTrusted treats a request with no token as the user local-board. An agent could gain that user's rights by
	// omitting its token, so such a server starts runs only if UnsafeLocalRuns is set too.
	LocalTrusted, UnsafeLocalRuns bool
	// Background makes the server stop once it has been idle for IdleAfter.
	Background bool
	IdleAfter  time.Duration

	// DatabaseURL is empty to use SQLite, and BlobURL is empty to store blobs as files. Both are then kept in Home.
	DatabaseURL, BlobURL string
	Retention            retention.Periods
	MetricsToken         string
	// MasterKey encrypts secrets. Without one, the home's key file is used.
	MasterKey string
	// PublicURL is the URL at which browsers reach the server, if that differs from its listening address.
	PublicURL string
	// AllowedHosts are the names accepted in the Host header, besides loopback and the listening address.
	AllowedHosts []string
	APITools     control.APITools
	Lease        time.Duration
	MaxRuns      int
	// SweepEvery, Labels and Sandbox configure the runner that is built into this server.
	SweepEvery  time.Duration
	Labels      map[string]string
	Sandbox     runner.SandboxPolicy
	MaxReceipts int64
	// ConnectorIdle is how long an unused connector process, or session with a remote MCP server, is kept open.
	ConnectorIdle time.Duration
	Capture       capture.Limits
	// ForgePoll is the time between two polls of the forges. ForgeSettle, if set, replaces pull.DefaultSettle.
	ForgePoll, ForgeSettle time.Duration
	// TrialRetryWait, if set, replaces eval.DefaultRetryWait.
	TrialRetryWait time.Duration
	// Resolve, if set, replaces the system's resolver for the hosts that this server's runs ask for.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// WrapBlobs, if set, wraps the blob store, so that a test can observe it or inject faults.
	WrapBlobs func(blob.Store) blob.Store
}

// StartsRuns reports whether this server may start runs. If not, work stays queued for a server that may.
func (c Config) StartsRuns() bool { return !c.LocalTrusted || c.UnsafeLocalRuns }

// ConfigFrom reads the BELAY_* variables, and fills in the defaults.
func ConfigFrom(getenv func(string) string) (Config, error) {
	env := environment{get: getenv}
	config := Config{
		DatabaseURL:   getenv("BELAY_DATABASE_URL"),
		BlobURL:       strings.TrimSpace(getenv("BELAY_BLOB_URL")),
		MetricsToken:  strings.TrimSpace(getenv("BELAY_METRICS_TOKEN")),
		Retention:     retention.Periods{Events: env.days("BELAY_EVENT_RETENTION_DAYS"), Captures: env.days("BELAY_CAPTURE_RETENTION_DAYS")},
		MasterKey:     strings.TrimSpace(getenv("BELAY_MASTER_KEY")),
		AllowedHosts:  env.list("BELAY_ALLOWED_HOSTS"),
		IdleAfter:     time.Duration(env.number("BELAY_IDLE_SECONDS", 60)) * time.Second,
		Lease:         time.Duration(env.number("BELAY_LEASE_SECONDS", 60)) * time.Second,
		ConnectorIdle: time.Duration(env.number("BELAY_CONNECTOR_IDLE_SECONDS", 300)) * time.Second,
		ForgePoll:     time.Duration(env.number("BELAY_FORGE_POLL_SECONDS", 30)) * time.Second,
		MaxRuns:       int(env.number("BELAY_MAX_RUNS", 8)),
		MaxReceipts:   env.number("BELAY_RUN_MAX_RECEIPTS", 10_000),
		APITools:      control.APITools{Disabled: !env.boolean("BELAY_API_TOOLS_ENABLED", true)},
	}
	if config.PublicURL = strings.TrimRight(strings.TrimSpace(getenv("BELAY_PUBLIC_URL")), "/"); config.PublicURL != "" {
		public, err := url.Parse(config.PublicURL)
		if err != nil || public.Host == "" || public.Scheme != "http" && public.Scheme != "https" {
			return config, fault.New(fault.Usage, "BELAY_PUBLIC_URL must be a URL such as https://belay.example.com")
		}
		config.AllowedHosts = append(config.AllowedHosts, strings.ToLower(public.Hostname()))
	}
	config.Sandbox = runner.SandboxPolicy{Required: env.boolean("BELAY_REQUIRE_SANDBOX", false), Policy: env.sandboxPolicy()}
	var err error
	if config.Labels, err = ParseLabels(strings.FieldsFunc(getenv("BELAY_RUNNER_LABELS"), func(r rune) bool { return r == ',' })); err != nil {
		return config, err
	}
	config.Capture = capture.DefaultLimits
	config.Capture.ResponseBytes = env.number("BELAY_CAPTURE_RESPONSE_MAX_BYTES", config.Capture.ResponseBytes)
	config.Capture.RunBytes = env.number("BELAY_CAPTURE_RUN_MAX_BYTES", config.Capture.RunBytes)
	config.Capture.CompanyBytes = env.number("BELAY_CAPTURE_COMPANY_MAX_BYTES", config.Capture.CompanyBytes)
	if ids := env.list("BELAY_API_TOOLS_COMPANY_IDS"); len(ids) > 0 {
		config.APITools.CompanyIDs = map[string]bool{}
		for _, id := range ids {
			config.APITools.CompanyIDs[id] = true
		}
	}
	config.Log = env.logger()
	return config, env.err
}

// ParseLabels reads labels that are written as KEY=VALUE.
func ParseLabels(entries []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, entry := range entries {
		key, value, found := strings.Cut(entry, "=")
		if key = strings.TrimSpace(key); found && key != "" {
			labels[key] = strings.TrimSpace(value)
		} else if strings.TrimSpace(entry) != "" {
			return nil, fault.New(fault.Usage, "the label %q is not KEY=VALUE", entry)
		}
	}
	return labels, nil
}

// environment parses environment variables, and records the last parse error in err.
type environment struct {
	get func(string) string
	err error
}

// maxNumber is the upper bound on numeric settings. For a *_SECONDS variable it bounds the value in nanoseconds, so that it
// cannot overflow a time.Duration.
const maxNumber = 1 << 62

func (e *environment) number(name string, fallback int64) int64 {
	text := strings.TrimSpace(e.get(name))
	if text == "" {
		return fallback
	}
	limit := int64(maxNumber)
	if strings.HasSuffix(name, "_SECONDS") {
		limit /= int64(time.Second)
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < 1 || value > limit {
		e.err = fault.New(fault.Usage, "%s is %q; set it to a whole number above 0, such as %d", name, text, fallback)
	}
	return value
}

// days parses a variable as a number of days. It returns zero if the variable is not set.
func (e *environment) days(name string) time.Duration {
	const day, century = 24 * time.Hour, 36_500
	if strings.TrimSpace(e.get(name)) == "" {
		return 0
	}
	return time.Duration(min(e.number(name, 90), century)) * day
}

func (e *environment) logger() *slog.Logger {
	var level slog.Level
	if text := strings.TrimSpace(e.get("BELAY_LOG_LEVEL")); text != "" && level.UnmarshalText([]byte(text)) != nil {
		e.err = fault.New(fault.Usage, "BELAY_LOG_LEVEL is %q; set it to debug, info, warn or error", text)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format := strings.ToLower(strings.TrimSpace(e.get("BELAY_LOG_FORMAT"))); format {
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	case "", "text":
	default:
		e.err = fault.New(fault.Usage, "BELAY_LOG_FORMAT is %q; set it to text or json", format)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (e *environment) sandboxPolicy() proc.Policy {
	limits := proc.DefaultLimits()
	return proc.Policy{
		MaxABI: e.landlockABI(), NoNamespaces: !e.boolean("BELAY_NAMESPACES", true),
		Limits: proc.Limits{
			MemoryBytes: e.size("BELAY_MEMORY_LIMIT", limits.MemoryBytes),
			Processes:   e.number("BELAY_PROCESS_LIMIT", limits.Processes),
			TempBytes:   e.size("BELAY_TEMP_LIMIT", limits.TempBytes),
		},
	}
}

// size parses a number of bytes with a unit. A size under a megabyte is refused, since its unit was probably forgotten.
func (e *environment) size(name string, fallback int64) int64 {
	text := strings.TrimSpace(e.get(name))
	if text == "" {
		return fallback
	}
	// humanize drops a comma, which would turn 1,5 GiB into 15.
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < humanize.MByte || bytes > maxNumber || strings.Contains(text, ",") {
		e.err = fault.New(fault.Usage, "%s is %q; set it to a size with its unit, such as 8GiB or 1.5GB", name, text)
	}
	return int64(bytes)
}

// landlockABI reads BELAY_LANDLOCK_ABI as a value for proc.Policy.MaxABI, where -1 turns Landlock off.
func (e *environment) landlockABI() int {
	const name, newest = "BELAY_LANDLOCK_ABI", proc.NewestABI
	if strings.TrimSpace(e.get(name)) == "0" {
		return -1
	}
	return int(min(e.number(name, newest), newest))
}

func (e *environment) boolean(name string, fallback bool) bool {
	switch text := strings.ToLower(strings.TrimSpace(e.get(name))); text {
	case "":
		return fallback
	case "true", "1", "yes", "on":
		return true
	case "false", "0", "no", "off":
		return false
	default:
		e.err = fault.New(fault.Usage, "%s is %q; set it to true or false", name, text)
		return false
	}
}

func (e *environment) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(e.get(name)), ",", " "))
}

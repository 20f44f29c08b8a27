// Package metrics exports request timings and the amount of queued and running work to Prometheus.
package metrics

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/server/api"
	"github.com/belay/belay/internal/store"
)

// Path is where the metrics are served.
const Path = "/metrics"

// Config holds the dependencies and settings of Metrics.
type Config struct {
	Store   *store.Store
	Org     *org.Service
	Version string
	// Token, if set, grants access to the metrics and nothing else. The operator's token is always accepted too.
	Token string
}

// Metrics is the handler of Path.
type Metrics struct {
	Config
	requests *prometheus.HistogramVec
	handler  http.Handler
}

// New makes the metrics of one server.
func New(config Config) *Metrics {
	m := &Metrics{Config: config, requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "belay_request_seconds", Help: "The time until a request's answer began, by route and status.",
		Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10},
	}, []string{"route", "status"})}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "belay_build_info", Help: "The server's version.", ConstLabels: prometheus.Labels{"version": config.Version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, build, work{config.Store}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if (m.Token == "" || subtle.ConstantTimeCompare([]byte(bearer(r)), []byte(m.Token)) != 1) && !m.isOperator(r) {
		api.WriteError(w, fault.New(fault.Unauthorized, "send BELAY_METRICS_TOKEN, or the operator's token, as Authorization: Bearer TOKEN"))
		return
	}
	m.handler.ServeHTTP(w, r)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (m *Metrics) isOperator(r *http.Request) bool {
	actor, err := m.Org.Authenticate(r.Context(), bearer(r))
	return err == nil && actor.Operator
}

// Observe serves a request and times it under its route's pattern, not its path, so that ids do not create new series.
func (m *Metrics) Observe(next http.Handler, w http.ResponseWriter, r *http.Request) {
	observed := &observer{ResponseWriter: w, metrics: m, request: r, began: time.Now()}
	next.ServeHTTP(observed, r)
	observed.count(http.StatusOK)
}

type observer struct {
	http.ResponseWriter
	metrics *Metrics
	request *http.Request
	began   time.Time
	counted bool
}

func (o *observer) count(status int) {
	if !o.counted {
		o.counted = true
		o.metrics.requests.WithLabelValues(cmp.Or(o.request.Pattern, "other"), strconv.Itoa(status)).Observe(time.Since(o.began).Seconds())
	}
}

func (o *observer) WriteHeader(status int) {
	o.count(status)
	o.ResponseWriter.WriteHeader(status)
}

func (o *observer) Write(p []byte) (int, error) {
	o.count(http.StatusOK)
	return o.ResponseWriter.Write(p)
}

func (o *observer) Unwrap() http.ResponseWriter { return o.ResponseWriter }

// work is a collector that reads the database at each scrape, so every server reports the same figures.
type work struct{ store *store.Store }

const scrapeLimit = 5 * time.Second

var (
	databaseUp = prometheus.NewDesc("belay_database_up", "1 if the database answered.", nil, nil)
	liveRuns   = prometheus.NewDesc("belay_runs", "The live runs of all servers.", []string{"status"}, nil)
	wakes      = prometheus.NewDesc("belay_wakes",
		"The work that waits to become a run, and whether a budget or an allowance holds it.", []string{"held"}, nil)
	notices = prometheus.NewDesc("belay_notices", "What waits for a person, in all inboxes.", nil, nil)
)

func (work) Describe(to chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{databaseUp, liveRuns, wakes, notices} {
		to <- description
	}
}

func (w work) Collect(to chan<- prometheus.Metric) {
	gauge := func(description *prometheus.Desc, value int64, labels ...string) {
		to <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeLimit)
	defer cancel()
	counts, err := w.store.CountWork(ctx)
	if err != nil {
		gauge(databaseUp, 0)
		return
	}
	gauge(databaseUp, 1)
	gauge(liveRuns, counts.Queued, "queued")
	gauge(liveRuns, counts.Running, "running")
	gauge(wakes, counts.Wakes, "false")
	gauge(wakes, counts.Held, "true")
	gauge(notices, counts.Notices)
}

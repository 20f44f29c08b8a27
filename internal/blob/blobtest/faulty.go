package blobtest

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/blob"
)

// Point is the step of a store call at which a fault is injected.
type Point string

// The injection points. A failure at AfterPut simulates a write that succeeded although its caller got an error.
const (
	BeforePut    Point = "before put"
	AfterPut     Point = "after put"
	BeforeOpen   Point = "before open"
	BeforeRead   Point = "before read"
	BeforeDelete Point = "before delete"
)

// Faulty wraps a blob.Store to inject errors or delays, and counts what is read and written. Both apply only to keys that
// start with Prefix.
type Faulty struct {
	blob.Store
	Prefix string

	bytesRead atomic.Int64
	mu        sync.Mutex
	hooks     map[Point]func() error
	keys      map[string]bool
}

// Wrap puts f in front of store, and returns it.
func (f *Faulty) Wrap(store blob.Store) blob.Store {
	f.Store = store
	return f
}

// On runs hook whenever a call reaches the point, and fails the call with its error. It may block. Nil removes it.
func (f *Faulty) On(point Point, hook func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hooks == nil {
		f.hooks = map[Point]func() error{}
	}
	f.hooks[point] = hook
}

// Fail makes every call fail at the point, until it is called with nil.
func (f *Faulty) Fail(point Point, err error) { f.On(point, func() error { return err }) }

// BytesRead is how much has been read from the store.
func (f *Faulty) BytesRead() int64 { return f.bytesRead.Load() }

// Keys lists what was put through f and not deleted.
func (f *Faulty) Keys() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.keys))
}

func (f *Faulty) reach(point Point, key string) error {
	f.mu.Lock()
	hook := f.hooks[point]
	f.mu.Unlock()
	if hook == nil || !strings.HasPrefix(key, f.Prefix) {
		return nil
	}
	return hook()
}

// Put implements blob.Store.
func (f *Faulty) Put(ctx context.Context, key string, r io.Reader) (int64, error) {
	if err := f.reach(BeforePut, key); err != nil {
		return 0, err
	}
	size, err := f.Store.Put(ctx, key, r)
	if err != nil || !strings.HasPrefix(key, f.Prefix) {
		return size, err
	}
	f.mu.Lock()
	if f.keys == nil {
		f.keys = map[string]bool{}
	}
	f.keys[key] = true
	f.mu.Unlock()
	if err := f.reach(AfterPut, key); err != nil {
		return 0, err
	}
	return size, nil
}

// Open implements blob.Store.
func (f *Faulty) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := f.reach(BeforeOpen, key); err != nil {
		return nil, err
	}
	content, err := f.Store.Open(ctx, key, offset, length)
	if err != nil || !strings.HasPrefix(key, f.Prefix) {
		return content, err
	}
	return faultyReader{content, f, key}, nil
}

// Delete implements blob.Store.
func (f *Faulty) Delete(ctx context.Context, key string) error {
	if err := f.reach(BeforeDelete, key); err != nil {
		return err
	}
	if err := f.Store.Delete(ctx, key); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.keys, key)
	return nil
}

type faultyReader struct {
	io.ReadCloser
	store *Faulty
	key   string
}

func (r faultyReader) Read(p []byte) (int, error) {
	if err := r.store.reach(BeforeRead, r.key); err != nil {
		return 0, err
	}
	n, err := r.ReadCloser.Read(p)
	r.store.bytesRead.Add(int64(n))
	return n, err
}

package forgehttp

import (
	"container/list"
	"sync"
)

const (
	maxCacheBytes = 32 << 20
	// entryOverhead is roughly what an entry costs besides its strings.
	entryOverhead = 256
)

// cachedAnswer is used only after the forge has confirmed its ETag, so it is never stale, whichever token fetched it.
type cachedAnswer struct {
	key, etag, link string
	body            []byte
}

func (a *cachedAnswer) size() int {
	return len(a.key) + len(a.etag) + len(a.link) + cap(a.body) + entryOverhead
}

// etagCache keeps the most recently used answers, up to maxCacheBytes.
type etagCache struct {
	mu      sync.Mutex
	entries map[string]*list.Element
	recent  list.List
	bytes   int
}

func (c *etagCache) get(key string) *cachedAnswer {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return element.Value.(*cachedAnswer)
}

func (c *etagCache) put(answer *cachedAnswer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[answer.key]; old != nil {
		c.remove(old)
	}
	if answer.size() > maxCacheBytes/4 {
		return
	}
	if c.entries == nil {
		c.entries = map[string]*list.Element{}
	}
	c.entries[answer.key] = c.recent.PushFront(answer)
	c.bytes += answer.size()
	for c.bytes > maxCacheBytes {
		c.remove(c.recent.Back())
	}
}

func (c *etagCache) remove(element *list.Element) {
	answer := c.recent.Remove(element).(*cachedAnswer)
	delete(c.entries, answer.key)
	c.bytes -= answer.size()
}

// Keeping the page up to date.

// inUse tells whether a person is working in a form. A live update leaves its fields and its version alone.
const inUse = form => form.ariaBusy || controlsOf(form).some(isEdited) || form.querySelector("output:not(:empty)");
const keyOf = node => node.nodeName + " " + (node.getAttribute?.("id") ?? node.getAttribute?.("action") ?? "");

function morph(old, fresh, sent) {
	if (old.nodeType !== Node.ELEMENT_NODE) {
		if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
		return;
	}
	if (old.hasAttribute("data-keep")) return; // a page's own script fills it
	if (old.nodeName === "FORM" && old !== sent && inUse(old)) {
		// Its buttons still follow what can be done now.
		const [buttons, freshButtons] = [old, fresh].map(form => form.querySelector(":scope > .actions"));
		if (buttons && freshButtons && !old.ariaBusy) morph(buttons, freshButtons);
		return;
	}
	const personal = name => name === "open" && old.nodeName === "DETAILS" || name === "style" && old.popover || name === "aria-busy";
	for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name) && !personal(name)) old.removeAttribute(name);
	for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value && !personal(name)) old.setAttribute(name, value);
	const spare = Map.groupBy(old.childNodes, keyOf);
	const children = [...fresh.childNodes].map(child => {
		const kept = spare.get(keyOf(child))?.shift();
		if (kept) morph(kept, child, sent);
		return kept ?? child;
	});
	for (const left of spare.values()) left.forEach(node => node.remove());
	children.forEach((child, i) => old.childNodes[i] === child || old.insertBefore(child, old.childNodes[i] ?? null));
	// A control that has been touched ignores changes to its default value, and would then look edited.
	if (old.nodeName === "FORM" && controlsOf(old).some(isEdited)) HTMLFormElement.prototype.reset.call(old);
}

// localize shows times in the browser's zone, which the server does not know.
function localize(page) {
	for (const time of page.querySelectorAll("time[datetime]")) {
		const at = new Date(time.dateTime);
		time.title = at.toLocaleString("en-GB", {dateStyle: "medium", timeStyle: "long"});
		if (/\d{4}$/.test(time.textContent)) time.textContent = at.toLocaleDateString("en-GB", {dateStyle: "medium"});
	}
	for (const zone of page.querySelectorAll("[data-as=zone]")) zone.defaultValue ||= browserZone();
}

// fetchPage returns the page as it is now, or nothing if it still has the given ETag or cannot be had.
async function fetchPage(knownTag) {
	const address = document.getElementById("page")?.dataset.refresh || location.href;
	const response = await fetch(address, {headers: withProof({"If-None-Match": knownTag})}).catch(() => ({}));
	if (response.status === 401) return location.reload();
	// An error leaves the page as it is, unless what it shows is gone.
	if (response.status !== 200 && response.status !== 404) return;
	const fresh = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html"), page = fresh.getElementById("page");
	if (!page) return;
	localize(page);
	return {page, title: fresh.title, tag: response.headers.get("ETag")};
}

let version = "", queue = Promise.resolve(), waiting = false;

// refresh fetches the page again, one fetch at a time. sent is a form that has just been submitted. It is emptied, unless it
// was refused: then its text is rescued if the form has gone.
function refresh(sent, refused) {
	if (waiting && !sent) return queue;
	waiting = true;
	return queue = queue.then(async () => {
		waiting = false;
		const fresh = await fetchPage(version), page = document.getElementById("page");
		if (!fresh || !page) return;
		const following = page.querySelector("[data-follow]") && scrollY > 0 && innerHeight + scrollY > root.scrollHeight - 80;
		const edited = draftForms().filter(form => (form === sent ? refused : !form.ariaBusy) && controlsOf(form).some(isEdited));
		morph(page, fresh.page, sent);
		edited.filter(form => !form.isConnected).forEach(rescueEdits);
		// A form that was skipped because it is in use must be updated by a later refresh.
		version = [...document.forms].some(form => form !== sent && inUse(form)) ? "" : fresh.tag;
		document.title = fresh.title;
		if (following) scrollTo(0, root.scrollHeight);
	}).catch(reportError).then(() => sent && HTMLFormElement.prototype.reset.call(sent));
}

// A hidden tab closes its event stream, since a browser allows a host only six connections.
let stream;
function listen() {
	stream?.close();
	const address = document.getElementById("page")?.dataset.live, offline = document.getElementById("offline");
	if (!address || document.hidden) return;
	const own = stream = new EventSource(address);
	own.onmessage = () => { offline.hidden = true; refresh(); };
	own.onerror = () => {
		offline.hidden = false;
		if (own.readyState === EventSource.CLOSED) refresh().then(() => setTimeout(listen, 2000));
	};
}

document.addEventListener("visibilitychange", listen);
